-- Debian's luacheck checks Debian's penlight and itself. It is installed for Lua 5.1 only, but runs on 5.4.
return function()
  local debian = "/usr/share/lua/5.1/"
  package.path = debian .. "?.lua;" .. debian .. "?/init.lua"
  package.cpath = "/usr/lib/x86_64-linux-gnu/lua/" .. _VERSION:match("%d%.%d") .. "/?.so"
  arg = { [0] = "luacheck", "--no-color", "--no-config", "--no-cache", "--std=max", debian .. "pl", debian .. "luacheck" }
  -- It would exit with 1, since it has warnings.
  local exit = os.exit
  os.exit = function(status) exit(status > 1 and status or 0) end
  require "luacheck.main"
end
