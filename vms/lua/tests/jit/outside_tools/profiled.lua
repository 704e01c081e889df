-- Prints its process ID, and spends its time in the function on the next line.
local function scramble(state)
  for _ = 1, 1000000 do state = (state ~ state >> 7) * 6364136223846793005 + 1 end
  return state
end

print(io.open("/proc/self/stat"):read("n"))
local state, finish = 1, os.clock() + 0.3
while os.clock() < finish do state = scramble(state) end
