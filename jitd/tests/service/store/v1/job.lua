-- For each number on stdin, calls both functions 200 times, and prints their results.
require("jitd").off()

local function triple(value)
  return value * 3
end

local function negate(value)
  return -value
end

io.stdout:setvbuf("line")
for value in io.lines(nil, "n") do
  local tripled, negated
  for _ = 1, 200 do
    tripled, negated = triple(value), negate(value)
  end
  print(tripled .. " " .. negated)
end
