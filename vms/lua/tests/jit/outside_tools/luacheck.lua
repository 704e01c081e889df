-- Debian installs luacheck for Lua 5.1 only, but it runs on 5.4.
local debian = ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"
package.path = package.path .. debian
require "luacheck.main"
