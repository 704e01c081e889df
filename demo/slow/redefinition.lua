-- A method is defined again for each order. With an argument, it is defined once and takes the rate.
local is_fixed = ...

local Order = {}
Order.__index = Order
function Order:tax(rate) return self.price * rate // 100 end

local function bill(order, rate)
  if not is_fixed then
    function Order:tax() return self.price * rate // 100 end -- slow
  end
  return order.price + order:tax(rate)
end

local order, sum = setmetatable({ price = 250 }, Order), 0
for i = 1, 10000000 do sum = sum + bill(order, i % 20) end
print(sum)
