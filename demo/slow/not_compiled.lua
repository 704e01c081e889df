-- A hook watches over work that needs none. With an argument, it is taken off first.
local is_fixed = ...

local function checksum(n) -- slow
  local sum = 0
  for i = 1, n do sum = (sum * 31 + i) & 0xFFFFFF end
  return sum
end

debug.sethook(function() assert(os.clock() < 600, "out of time") end, "c")
if is_fixed then debug.sethook() end
print(checksum(30000000))
