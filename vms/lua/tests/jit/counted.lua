-- Runs a program under a count hook, and then prints a digest of the places where that was called.
require "harness"
local count, program = tonumber(table.remove(arg, 1)), table.remove(arg, 1)
local getinfo, calls, digest = debug.getinfo, 0, 0

debug.sethook(function()
  calls, digest = calls + 1, digest * 31 + getinfo(2, "l").currentline
end, "", count)
assert(loadfile(program))(table.unpack(arg))
debug.sethook()
print("hook", calls, digest)
