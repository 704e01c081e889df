/* build.rs has the compiler include this before each file: Lua's settings, and the JIT's hooks. */

#define _GNU_SOURCE
#define LUA_CORE
#define LUA_USE_LINUX
#define LUA_COMPAT_5_3

/* Lua's default module folders, with the ones that Debian adds. */
#define LUA_PATH_DEFAULT "/usr/local/share/lua/5.4/?.lua;/usr/local/share/lua/5.4/?/init.lua;" \
  "/usr/local/lib/lua/5.4/?.lua;/usr/local/lib/lua/5.4/?/init.lua;" \
  "/usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua;./?.lua;./?/init.lua"
#define LUA_CPATH_DEFAULT "/usr/local/lib/lua/5.4/?.so;/usr/lib/x86_64-linux-gnu/lua/5.4/?.so;" \
  "/usr/lib/lua/5.4/?.so;/usr/local/lib/lua/5.4/loadall.so;./?.so"

#include "lprefix.h"

#include "ljit.h"
#include "ljit_interpret.h"
#include "ljit_library.h"
