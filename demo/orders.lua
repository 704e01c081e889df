-- Stands in for a service: it sums prices until it is stopped. A discount makes some of them floats.
local function total(prices)
  local sum = 0
  for i = 1, #prices do sum = sum + prices[i] end
  return sum
end

local prices = {}
for i = 1, 1000 do prices[i] = i end
for _ = 1, 20000 do total(prices) end
for i = 1, 1000, 3 do prices[i] = prices[i] * 0.5 end
while os.clock() < 20 do total(prices) end
