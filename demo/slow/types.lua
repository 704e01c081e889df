-- Some prices come as text, and are converted at each use. With an argument, they are converted once.
local is_fixed = ...

local function total(prices)
  local sum = 0
  for i = 1, #prices do
    sum = sum + prices[i] -- slow
  end
  return sum
end

local prices = {}
for i = 1, 1000 do
  local price = i % 2 == 0 and tostring(i) or i
  prices[i] = is_fixed and tonumber(price) or price
end

local sum = 0
for _ = 1, 20000 do sum = sum + total(prices) end
print(sum)
