-- Evaluates each line of stdin and prints its value, so that a test decides when work happens.

local SUM = [[
local values, total = ..., 0
for i = 1, #values do
  total = total + values[i]
end
return total]]

-- Chunks are kept, so that no collection changes what is compiled.
local integers, chunks = {}, {}
for i = 1, 100 do integers[i] = i end

-- Compiles a fresh loop on integers, then gives it a float. Returns 5050.5.
function deopt(file)
  local sum = load(SUM, "@" .. (file or "sum.lua"))
  chunks[#chunks + 1] = sum
  sum(integers)
  local mixed = table.move(integers, 1, 100, 1, {})
  mixed[90] = 90.5
  return sum(mixed)
end

-- Deopts in `count` files with long names, which makes more reports than a socket holds.
function flood(count)
  local total = 0
  for i = 1, count do total = total + deopt(("x"):rep(200) .. i) end
  return total
end

-- Redefines a global that compiled code has inlined. Returns 300.
function invalidate()
  local loop = load("local total = 0 for _ = 1, 100 do total = total + step() end return total")
  step = load("return 1")
  local before = loop()
  step = load("return 2")
  return before + loop()
end

-- Stays in one loop until a file exists. Returns whether the loop's locals still agree.
function spin(file)
  local count, sum, half = 0, 0, 0.0
  repeat
    for _ = 1, 10 do count, sum, half = count + 1, sum + 3, half + 0.5 end
  until os.rename(file, file)
  return sum == 3 * count and half == count / 2
end

-- Takes so much CPU time in a loop that can be compiled.
function burn(seconds)
  local x, finish = 1, os.clock() + seconds
  repeat
    for i = 1, 10000 do x = (x * 31 + i) % 1009 end
  until os.clock() >= finish
  return true
end

-- Takes some CPU time in code that is warm but stays interpreted, and so changes no count.
function stir()
  local finish = os.clock() + 0.005
  while os.clock() < finish do end
  return true
end
require("jitd").off(stir)

io.stdout:setvbuf("line")
-- Nor may a test that sends many lines get this loop compiled.
local function serve()
  for line in io.lines() do print(assert(load("return " .. line))()) end
end
require("jitd").off(serve)
serve()
