-- Every way to change something that compiled code takes for a constant.
local harness = require "harness"
local cases = {}

local function nothing() end
local function one() return 1 end
local function two() return 2 end

-- Calls `read` in a hot loop, and prints its values' sum. `change` runs below the loop's frame,
-- from a call that has run before, so only an invalidation can tell the loop.
local function across(read, change)
  -- With so many callees, no guard on one of them discards the code before the change is made.
  local actions = {}
  for i = 1, harness.HOT do actions[i] = i <= 8 and load("") or actions[i - 8] end
  local function loop(n)
    local sum = 0
    for i = 1, n do
      assert(pcall(actions[i]))
      sum = sum + read()
    end
    return sum
  end
  harness.warm(loop)
  actions[harness.HOT // 2] = change
  print(loop(harness.HOT))
  actions[harness.HOT // 2] = nothing
  print(loop(harness.HOT))
end

local function across_global(change)
  answer = one
  across(function() return (answer or two)() end, change)
end

function cases.a_global_is_assigned() across_global(function() answer = two end) end
function cases.a_global_is_removed() across_global(function() answer = nil end) end
function cases.a_global_is_rawset() across_global(function() rawset(_G, "answer", two) end) end

function cases.a_global_is_assigned_by_a_computed_key()
  across_global(function() _G[("ANSWER"):lower()] = two end)
end

function cases.a_global_is_assigned_through_newindex()
  across_global(function() setmetatable({}, { __newindex = _G }).answer = two end)
end

function cases.a_global_is_assigned_after_a_rehash()
  across_global(function()
    for i = 1, 500 do _G["filler" .. i] = i end
    answer = two
  end)
end

function cases.a_global_is_assigned_by_a_finalizer()
  across_global(function()
    setmetatable({}, { __gc = function() answer = two end })
    collectgarbage()
  end)
end

function cases.a_global_is_assigned_by_a_store_that_was_compiled_first()
  local function store(target, value) target.answer = value end
  harness.warm(function(n)
    for _ = 1, n do pcall(store, { answer = one }, two) end
  end)
  across_global(function() store(_G, two) end)
end

function cases.an_absent_global_is_defined()
  across(function() return (answer or one)() end, function() answer = two end)
end

function cases.a_library_function_is_replaced()
  across(function() return math.floor(2.5) end, function() math.floor = math.ceil end)
end

function cases.a_library_is_replaced()
  across(function() return math.abs(-5) end, function() math = { abs = two } end)
end

function cases.a_library_function_is_replaced_by_c_code()
  package.loaded.plugin, package.preload.plugin = false, function() return two end
  loaded = package.loaded
  across(function() return (loaded.plugin or one)() end, function() require "plugin" end)
end

function cases.ipairs_is_replaced()
  local list = { 1, 2, 3, extra = 10 }
  across(function()
    local sum = 0
    for _, value in ipairs(list) do sum = sum + value end
    return sum
  end, function() ipairs = pairs end)
end

local function across_method(change)
  local base = { get = one }
  local class = setmetatable({}, { __index = base })
  class.__index = class
  local object = setmetatable({}, class)
  across(function() return (object.get or two)() + (object.get and object:get() or 0) end,
    function() change(object, class, base) end)
end

function cases.a_method_is_replaced() across_method(function(_, _, base) base.get = two end) end
function cases.a_subclass_overrides() across_method(function(_, class) class.get = two end) end
function cases.another_field_lies_in_the_same_node()
  local function loop(n, record)
    local sum = 0
    for _ = 1, n do sum = sum + (record.x or 100) end
    return sum
  end
  harness.warm(loop, { x = 1 })
  print(loop(10, { y = 2 }))
end

function cases.an_instance_overrides() across_method(function(object) object.get = two end) end

function cases.an_index_table_becomes_a_function()
  across_method(function(_, class) class.__index = function() return two end end)
end

function cases.a_class_gets_another_metatable()
  across_method(function(_, class) setmetatable(class, { __index = { get = two } }) end)
end

function cases.a_class_loses_its_metatable()
  across_method(function(_, class) setmetatable(class, nil) end)
end

function cases.the_debug_library_sets_the_metatable_of_a_class()
  across_method(function(_, class) debug.setmetatable(class, { __index = { get = two } }) end)
end

function cases.an_instance_gets_another_class()
  across_method(function(object) setmetatable(object, { __index = { get = two } }) end)
end

function cases.the_globals_get_a_metatable()
  across(function() return (answer or one)() end,
    function() setmetatable(_G, { __index = { answer = two } }) end)
end

function cases.absent_metamethods_are_added()
  local meta, stored = {}, 0
  local a, b = setmetatable({}, meta), setmetatable({}, meta)
  across(function()
    a.absent = nil
    return #a + (a == b and 10 or 0) + (a.absent or 0) + stored
  end, function()
    meta.__len, meta.__eq, meta.__index = one, one, two
    meta.__newindex = function() stored = stored + 1 end
  end)
end

function cases.an_operator_is_replaced()
  local meta = { __add = one, __call = one, __lt = one }
  local a = setmetatable({}, meta)
  across(function() return (a + 1) + a() + (a < a and 10 or 0) end,
    function() meta.__add, meta.__call, meta.__lt = two, two, nothing end)
end

function cases.a_string_method_is_replaced()
  across(function() return ("abc"):len() end, function() string.len = two end)
end

function cases.the_string_metatable_gets_another_index()
  across(function() return ("abc"):len() end,
    function() getmetatable("").__index = { len = two } end)
end

function cases.the_string_metatable_is_replaced()
  across(function() return ("abc"):len() end,
    function() debug.setmetatable("", { __index = { len = two } }) end)
end

function cases.the_collector_clears_a_weak_method()
  local owner = { function() return 1 end }
  methods = setmetatable({ get = owner[1] }, { __mode = "v" })
  across(function() return (methods.get or two)() end, function()
    owner[1] = nil
    collectgarbage()
  end)
end

-- Returns a function whose one upvalue is closed, and never assigned by Lua code.
local function reader(get) return function() return get() end end

function cases.setupvalue_changes_a_closed_upvalue()
  local read = reader(one)
  across(read, function() debug.setupvalue(read, 1, two) end)
end

function cases.setupvalue_changes_an_upvalue_through_a_sibling()
  local read, sibling = (function(get)
    return function() return get() end, function() return get end
  end)(one)
  across(read, function() debug.setupvalue(sibling, 1, two) end)
end

function cases.upvaluejoin_replaces_an_upvalue()
  local read = reader(one)
  across(read, function() debug.upvaluejoin(read, 1, function() return two end, 1) end)
end

function cases.a_joined_closure_assigns_an_upvalue()
  local read, own = reader(one), nil
  local function set(value) own = value end
  debug.upvaluejoin(set, 1, read, 1)
  across(read, function() set(two) end)
end

function cases.setlocal_changes_an_open_upvalue()
  local owner = coroutine.create(function(get) coroutine.yield(function() return get() end) end)
  local _, read = coroutine.resume(owner, one)
  across(read, function() assert(debug.setlocal(owner, 1, 1, two) == "get") end)
end

function cases.setlocal_changes_a_local_of_the_running_loop()
  local function set(value) debug.setlocal(4, 3, value) end
  local function loop(n, action)
    local step, sum = 1, 0
    for i = 1, n do
      -- One `pcall` would be inlined, and its guard on the action would leave the code first.
      pcall(pcall, action, i)
      sum = sum + step
    end
    return sum
  end
  harness.warm(loop, nothing)
  print(loop(100, set), loop(100, function() debug.setlocal(4, 3, 0.5) end))
end

function cases.the_owner_assigns_an_open_upvalue()
  local owner = coroutine.wrap(function(get)
    coroutine.yield(function() return get() end)
    get = two
    coroutine.yield()
  end)
  across(owner(one), owner)
end

function cases.a_sibling_assigns_an_upvalue()
  local get = one
  across(function() return get() end, function() get = two end)
end

function cases.a_global_keeps_changing()
  local function loop(n)
    local sum = 0
    for _ = 1, n do sum = sum + answer() end
    return sum
  end
  answer = one
  harness.warm(loop)
  for round = 1, 40 do
    answer = function() return round end
    print(loop(300))
  end
end

harness.main(cases)
