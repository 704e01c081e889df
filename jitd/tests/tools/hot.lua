local function step(x, i)
  local offset = i & 255
  x = (((x * 48271 + offset) % 2147483647 * 48271 + 1) % 2147483629 * 16807 + 2) % 2147483587
  return x
end

local function scramble(n)
  local x = 1
  for i = 1, n do
    x = step(x, i)
  end
  return x
end

local function count(n)
  local x = 1
  for i = 1, n do x = (x * 48271 + i) % 2147483647 end
  return x
end

scale = 1
local function scaled() return scale end

-- Through two calls of pcall, neither is inlined here.
while os.clock() < tonumber(arg[1]) do
  pcall(pcall, scramble, 3001)
  pcall(pcall, count, 3001)
  pcall(pcall, scaled)
end
scale = 2
print(select(3, pcall(pcall, scaled)))
