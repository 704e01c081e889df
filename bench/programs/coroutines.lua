-- Pipelines of generators, and a scheduler of many short tasks.
local function numbers(n)
  return coroutine.wrap(function()
    for i = 1, n do coroutine.yield(i) end
  end)
end

local function filter(source, keeps)
  return coroutine.wrap(function()
    for value in source do
      if keeps(value) then coroutine.yield(value) end
    end
  end)
end

local total = 0
for value in filter(filter(numbers(2000000), function(n) return n % 3 > 0 end), function(n) return n % 5 > 0 end) do
  total = total + value
end

for _ = 1, 100 do
  local tasks = {}
  for id = 1, 1000 do
    tasks[id] = coroutine.create(function(step)
      for turn = 1, 10 do
        for i = 1, 8 do total = total + (id * turn + i * step) % 7 end
        step = coroutine.yield()
      end
    end)
  end
  for step = 1, 11 do
    for _, task in ipairs(tasks) do assert(coroutine.resume(task, step)) end
  end
end
print(total)
