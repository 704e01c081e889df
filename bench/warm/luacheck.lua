-- Debian's luacheck checks Debian's penlight, a file to a step, as a service for editors would.
local debian = "/usr/share/lua/5.1/"
package.path = debian .. "?.lua;" .. debian .. "?/init.lua"
package.cpath = "/usr/lib/x86_64-linux-gnu/lua/" .. _VERSION:match("%d%.%d") .. "/?.so"
local luacheck, lfs = require "luacheck", require "lfs"

local names = {}
for name in lfs.dir(debian .. "pl") do
  names[#names + 1] = name:match("^.*%.lua$")
end
table.sort(names)

io.stdout:setvbuf("line")
for _ = 1, 12 do
  for _, name in ipairs(names) do
    local report = luacheck.check_files({ debian .. "pl/" .. name }, { std = "max" })
    print(name, report.warnings, report.errors)
  end
end
