-- Compiled code keeps nothing alive, frees nothing early, and lets the collector run.
local harness = require "harness"
local cases = {}

local function assert_collected(weak)
  collectgarbage()
  collectgarbage()
  for name in pairs(weak) do error(name .. " is still alive") end
  print("collected")
end

function cases.code_does_not_pin_a_callee_or_its_upvalues()
  local weak = setmetatable({}, { __mode = "v" })
  local function loop(n)
    local sum = 0
    for i = 1, n do sum = sum + callee(i) end
    return sum
  end
  do
    local data = { 3 }
    callee = function(i) return data[1] + i end
    weak.data, weak.callee = data, callee
  end
  harness.warm(loop)
  callee = math.abs
  assert_collected(weak)
  print(loop(100))
end

function cases.code_does_not_pin_a_receiver_or_its_class()
  local weak = setmetatable({}, { __mode = "v" })
  local function loop(n, object)
    local sum = 0
    for _ = 1, n do sum = sum + object:get() end
    return sum
  end
  local function new(value)
    local class = { get = load("return " .. value) }
    class.__index = class
    weak.class, weak.method = class, class.get
    return setmetatable({}, class)
  end
  harness.warm(loop, new(1))
  assert_collected(weak)
  -- These are likely to get the addresses of the dead ones.
  for value = 2, 10 do
    print(loop(100, new(value)))
    assert_collected(weak)
  end
end

function cases.code_does_not_pin_its_chunk_or_environment()
  local weak = setmetatable({}, { __mode = "v" })
  local source = "local sum = 0 for _ = 1, ... do sum = sum + step end return sum"
  for step = 1, 3 do
    pcall(function()
      local environment = { step = step }
      local chunk = load(source, "@collector.lua", "t", environment)
      weak.environment, weak.chunk = environment, chunk
      harness.warm(chunk)
    end)
    assert_collected(weak)
  end
end

function cases.a_named_local_lives_to_the_end_of_its_scope()
  local weak = setmetatable({}, { __mode = "v" })
  harness.warm(function(n)
    local alive = 0
    for i = 1, n do
      local unused = {}
      weak[1] = unused
      collectgarbage(i % 100 == 0 and "collect" or "count")
      alive = alive + (weak[1] and 1 or 0)
    end
    return alive
  end)
end

function cases.stripped_bytecode_keeps_its_locals_alive()
  harness.warm(load(string.dump(function(n)
    local weak, alive = setmetatable({}, { __mode = "v" }), 0
    local collecting = setmetatable({}, {
      __index = function(_, i) return collectgarbage(i % 100 == 0 and "collect" or "count") end,
    })
    local function look(i, parameter)
      local _ = collecting[i]
      return weak[1] and weak[2] and weak[3] and 1 or 0
    end
    for i = 1, n do
      -- The result's register is below the others, so no operation has them as temporaries.
      local result
      local unused, either = {}, i < 0 or {}
      weak[1], weak[2] = unused, either
      unused, either = weak[1], weak[2]
      result = collecting[i]
      alive = alive + (weak[1] and weak[2] and 1 or 0)
      alive = alive + look(i, (function() local new = {} weak[3] = new return new end)())
    end
    return alive
  end, true)))
end

-- Each loop waits for a collection that only its one operation can start.
local function wait_with(operations)
  local source = [[
    local TEXT, META = ("z"):rep(100), { __mode = "v" }
    local weak = setmetatable({}, META)
    return function(turns)
      local list, n, _ = {}, 0, nil
      collectgarbage()
      weak[1] = {}
      while weak[1] or n < turns do
        n = n + 1
        %s
        if n > 2e7 then error("no collection came") end
      end
      return "collected"
    end]]
  for _, operation in ipairs(operations) do
    harness.warm(load(source:format(operation), "@collector.lua")())
  end
end

function cases.whatever_is_elided_paces_the_collector()
  wait_with {
    "_ = TEXT:sub(2, 90) == 'q'",
    "_ = TEXT:find('(z+)')",
    "_ = TEXT:match('()(z+)')",
    "_ = TEXT:match('(z)(z+)')",
    "_ = tostring(1) local unused = {}",
    "_ = 'a' .. n % 2 local unused = function() return n end",
    "local unused = TEXT .. n",
    "local unused = tostring(n)",
    "TEXT:sub(2)",
  }
end

function cases.a_string_that_exists_already_lets_the_collector_see_a_table_grow()
  wait_with {
    "list[n] = string.char(65)",
    "list[n] = TEXT:sub(1, 1)",
    "list[n] = type(n) == 'number'",
    "list[n] = math.type(n)",
    "list[n] = tostring(TEXT)",
    "list[n] = getmetatable(weak)",
    "list[n] = pairs(weak)",
    "list[n] = setmetatable(weak, META)",
  }
end

local allocating = {}

function allocating.finalizers_run()
  local finalized = 0
  local meta = { __gc = function(self) finalized = finalized + self.id end }
  harness.warm(function(n)
    finalized = 0
    for i = 1, n do setmetatable({ id = i }, meta) end
    collectgarbage()
    return finalized
  end)
end

function allocating.a_loop_sees_a_finalizer_set_its_flag()
  for _, allocate in ipairs {
    function() local _ = {} end,
    function(i) local _ = function() return i end end,
    function(i) local _ = "text" .. i end,
  } do
    harness.warm(function(n)
      for i = 1, n do allocate(i) end
      local done, i = false, 0
      setmetatable({}, { __gc = function() done = true end })
      repeat
        i = i + 1
        allocate(i)
      until done
      return done
    end)
  end
end

function allocating.a_loop_sees_a_weak_entry_go()
  local weak = setmetatable({}, { __mode = "v" })
  harness.warm(function(n)
    for i = 1, n do local _ = { i } end
    weak.field, weak[1] = {}, {}
    while weak.field or weak[1] do local _ = {} end
    return next(weak)
  end)
end

function allocating.ephemerons_keep_only_reachable_values()
  harness.warm(function(n)
    local notes, kept, sum = setmetatable({}, { __mode = "k" }), {}, 0
    for i = 1, n do
      local key = {}
      notes[key] = { key, i }
      kept[i % 10 + 1] = key
    end
    collectgarbage()
    for _, note in pairs(notes) do sum = sum + note[2] end
    return sum, #kept
  end)
end

function allocating.young_values_survive_in_old_objects()
  local record, list, keyed, holder = { field = { 0 } }, {}, {}, {}
  local upvalue = { 0 }
  local swap = (function(held)
    return function(value) held, value = value, held return value end
  end) { 0 }
  harness.warm(function(n)
    local sum = 0
    collectgarbage()
    for i = 1, n do
      local slot = i % 50 + 1
      record.field, list[slot], keyed["k" .. slot], upvalue = { i }, { i }, { i }, { i }
      setmetatable(holder, { i })
      sum = sum + swap({ i })[1]
      for _ = 1, 5 do local _ = { -1 } end
      sum = sum + record.field[1] + upvalue[1] + getmetatable(holder)[1]
    end
    for slot = 1, 50 do sum = sum + list[slot][1] + keyed["k" .. slot][1] end
    return sum
  end)
end

for name, case in pairs(allocating) do
  for _, mode in ipairs { "incremental", "generational" } do
    cases[name .. "_when_" .. mode] = function()
      collectgarbage(mode)
      case()
    end
  end
end

function cases.finalized_objects_do_not_pile_up()
  local finalized = { __gc = function() end }
  local function loop(n) for _ = 1, n do setmetatable({}, finalized) end end
  local ballast = {}
  for i = 1, 400 do ballast[i] = {} end
  loop(600000)
  print(collectgarbage("count") < 5000, #ballast)
end

harness.main(cases)
