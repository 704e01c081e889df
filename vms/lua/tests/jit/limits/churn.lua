-- Loads, heats and drops functions from inside one compiled loop. Each raises an error that passes
-- compiled frames. With a second argument, that many of the latest are kept alive.
local count, kept = tonumber(arg[1]), tonumber(arg[2] or 1)
local source = "error(... * %d)"
local recent, mark = {}, require("harness").mark

local function relay(work, depth)
  if depth == 0 then return 1 + work(2) end
  return 1 + relay(work, depth - 1)
end

local sum = 0
for n = 1, count do
  if n == count - 9 then mark() end
  recent[n % kept] = load(source:format(n), "=chunk")
  for _ = 1, 4 do sum = sum + select(2, pcall(relay, recent[n % kept], 3)) end
end
print(sum == 4 * count * (count + 1))
