-- Spends CPU time in one known way after another, and prints the seconds of each by its own clock.
local seconds = tonumber((...))

local function step(x, i) return (x * 31 + i) % 1009 end

local function crunch()
  local x = 1
  for i = 1, 100000 do x = step(x, i) end
  return x
end

local function plod()
  local x = 1
  for i = 1, 100000 do x = (x * 31 + i) % 1009 end
  return x
end
require("jitd").off(plod)

local heap = {}
for i = 1, 50000 do heap[i] = {} end

for _, work in ipairs { crunch, plod, collectgarbage } do
  local start = os.clock()
  -- The coroutine's frames stand on those of the code that resumes it.
  coroutine.wrap(function()
    repeat work() until os.clock() - start > seconds
  end)()
  print(os.clock() - start)
end
