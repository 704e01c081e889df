-- Prints how often the collector runs in loops of a thousand allocations.
local count = package.loadlib("", "luaopen_probe")().count

local function allocate(n)
  for _ = 1, n // 2 do local _, _ = {}, function() end end
end

local function allocate_in_the_runtime(n)
  for i = 1, n do local _ = "text" .. i end
end

for _, loop in ipairs { allocate, allocate_in_the_runtime } do
  loop(100)
  local steps, minors, emergencies = count()
  loop(1000)
  local steps_after, minors_after, emergencies_after = count()
  print(steps_after - steps, minors_after - minors, emergencies_after - emergencies)
end
