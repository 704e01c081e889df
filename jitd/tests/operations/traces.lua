local function sum(n)
  local total = 0
  for i = 1, n do
    if i > n - 5 then
      total = total + 2
    end
    total = total + i
  end
  return total
end

local function make_closures(n)
  local last
  for i = 1, n do
    last = function() return i end
  end
  return last()
end

print(sum(tonumber(arg[1])), make_closures(1000))
jit.flush()
os.exit(0)
