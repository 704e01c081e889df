-- For each line of input, does a round of all that the JIT counts, and answers with a line.
local round = [[
  function step() return 1 end
  local function sum(values)
    local total = 0
    for i = 1, #values do total = total + values[i] + step() end
    return total
  end
  local values = {}
  for i = 1, 100 do values[i] = i end
  for _ = 1, 5000 do sum(values) end
  values[50] = 0.5
  for _ = 1, 5000 do sum(values) end
  function step() return 2 end
  for _ = 1, 5000 do sum(values) end
]]

-- The functions stay alive, so that no collection changes the counters between rounds.
collectgarbage("stop")
for _ in io.lines() do
  load(round, "=round")()
  print("done")
  io.stdout:flush()
end

-- Closing the state would free its code before the stats are written.
os.exit(true, false)
