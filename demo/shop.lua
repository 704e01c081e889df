-- A service that adds up orders for ever. Its argument names a release, of which two are bad:
-- `strings` gets its prices as text, and `hooked` has a line hook that someone forgot.
local release = ...

local function total(prices)
  local sum = 0
  for i = 1, #prices do
    sum = sum + prices[i]
  end
  return sum
end

local function read_order()
  local prices = {}
  for i = 1, 1000 do prices[i] = release == "strings" and tostring(i) or i end
  return prices
end

if release == "hooked" then debug.sethook(function() end, "l") end

while true do
  local order = read_order()
  for _ = 1, 1000 do total(order) end
end
