-- A count hook in C turns on line hooks. Prints a digest of the first line that each time reports.
local native = require "native"

local function leaf(x) return x + 1 end
local function forward(x) return leaf(x) end
local function absolute(x) return math.abs(x) end
local function count(...) local n = select("#", ...) return n + n * n end
local function relay(x) return count(x, x) end
local function depth(n)
  if n == 0 then return 0 end
  return depth(n - 1) + n * 2 - 1
end
local box = setmetatable({}, { __add = function(_, x) return x * 2 + 1 end, __index = function(_, k) return k end })

print(native.step(tonumber(arg[1]), function()
  local sum = 0
  for i = 1, 20000 do
    sum = sum + leaf(i) * 2 + i % 3
    sum = sum + forward(i) * 2 + i % 3
    sum = sum + absolute(i) * 2 + math.max(i, 5) % 3
    sum = sum + count(i) * 2 + relay(i) % 3
    sum = sum + depth(i % 5) * 2 + i % 3
    sum = sum + (box + i) * 2 + box[i] % 3
    sum = sum + select(2, pcall(leaf, i)) * 2 + #("%d"):format(i) % 3
    for _, v in ipairs { 1, 2 } do sum = sum + v * 2 end
  end
end))
