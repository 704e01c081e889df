-- Makes a trace and flushes it, again and again, for a second. Prints how many it has made.
local count = 0
while os.clock() < 1 do
  for _ = 1, 20 do
    assert(load("local sum = 0 for i = 1, 100 do sum = sum + i end return sum", "=storm"))()
    count = count + 1
  end
  jit.flush()
end
print(count)
