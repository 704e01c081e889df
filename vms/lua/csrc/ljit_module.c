/* The module 'jitd'. It is C because it makes tables and raises errors. */

#include "lauxlib.h"

/* Makes a table from one of the agent's lists. */
static int pushlist(lua_State *L, int (*read)(void *jit, int index, JitEntry *entry)) {
  JitEntry entry;
  int i;
  lua_newtable(L);
  for (i = 0; read(G(L)->jit, i, &entry); i++) {
    lua_pushlstring(L, entry.name, entry.namelength);
    if (entry.type == LUA_TSTRING)
      lua_pushlstring(L, entry.text, (size_t)entry.number);
    else if (entry.type == LUA_TBOOLEAN)
      lua_pushboolean(L, entry.number != 0);
    else
      lua_pushinteger(L, entry.number);
    lua_rawset(L, -3);
  }
  return 1;
}

static int module_stats(lua_State *L) { return pushlist(L, jitd_lua_stat); }

static int module_options(lua_State *L) { return pushlist(L, jitd_lua_option); }

static int module_obstacles(lua_State *L) { return pushlist(L, jitd_lua_obstacle); }

static int setenabled(lua_State *L, int isenabled) {
  lua_Debug caller;
  if (lua_isnone(L, 1) && lua_getstack(L, 1, &caller)) lua_getinfo(L, "f", &caller);
  luaL_argcheck(L, lua_isfunction(L, 1) && !lua_iscfunction(L, 1), 1, "Lua function expected");
  jitd_lua_enable(G(L)->jit, clLvalue(s2v(L->ci->func.p + 1))->p, isenabled);
  return 0;
}

static int module_on(lua_State *L) { return setenabled(L, 1); }

static int module_off(lua_State *L) { return setenabled(L, 0); }

LUAMOD_API int luaopen_jitd(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"obstacles", module_obstacles}, {"off", module_off},     {"on", module_on},
      {"options", module_options},     {"stats", module_stats}, {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
