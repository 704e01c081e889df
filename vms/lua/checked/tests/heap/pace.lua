-- Prints how often the collector runs in loops of a thousand allocations.
local count = package.loadlib("", "luaopen_probe")().count

local kept

local function allocate_tables(n)
  for _ = 1, n do kept = {} end
end

local function allocate_closures(n)
  for _ = 1, n do kept = function() end end
end

local function put_off_allocating(n)
  for _ = 1, n do local _ = {} end
end

local function allocate_large_tables(n)
  for _ = 1, n do
    kept = { 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 }
  end
end

local function allocate_strings(n)
  for i = 1, n do kept = "text" .. i end
end

local function allocate_in_the_runtime(n)
  for i = 1, n do kept = ("i16i16i16"):pack(i, i, i) end
end

local loops = {
  allocate_tables, allocate_closures, put_off_allocating,
  allocate_large_tables, allocate_strings, allocate_in_the_runtime,
}
for _, loop in ipairs(loops) do
  loop(100)
  local steps, minors, emergencies = count()
  loop(1000)
  local steps_after, minors_after, emergencies_after = count()
  print(steps_after - steps, minors_after - minors, emergencies_after - emergencies)
end
