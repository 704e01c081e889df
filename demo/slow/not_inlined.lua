-- A small function takes many values as `...`. With an argument, it has named parameters.
local is_fixed = ...

local function largest(...)
  local a, b = ...
  return a > b and a or b
end

if is_fixed then
  largest = function(a, b) return a > b and a or b end
end

local function sum_of_largest(n)
  local sum = 0
  for i = 1, n do
    sum = sum + largest(i & 255, 100, 1, 2, 3, 4, 5) -- slow
  end
  return sum
end

print(sum_of_largest(50000000))
