-- Tables and closures that compiled code puts off making are the ones that Lua would have made.
local harness = require "harness"
local cases = {}

-- Only with the JIT on. `loop` must make at least one object in each iteration.
local function assert_allocates_nothing(loop)
  local options = os.getenv("JITD")
  if not options:find("sync") or options:find("-every") or os.getenv("JITD_COLLECT") then return end
  collectgarbage()
  local before = collectgarbage("count")
  pcall(loop, 500)
  local grown = collectgarbage("count") - before
  assert(grown < 8, grown .. " KiB were allocated")
end

local Point = {}
Point.__index = Point
function Point.new(x, y) return setmetatable({ x = x, y = y }, Point) end
function Point:plus(other) return Point.new(self.x + other.x, self.y + other.y) end

function cases.temporaries_are_never_allocated()
  local function loop(n)
    local sum = 0
    for i = 1, n do
      local pair, named = { i, Point.new(i, 1):plus(Point.new(2, i)) }, setmetatable({}, { __index = Point })
      named.x, named.y = pair[1], #pair
      sum = sum + named:plus(pair[2]).y
    end
    return sum
  end
  harness.warm(loop)
  assert_allocates_nothing(loop)
end

function cases.an_object_that_a_loop_carries_is_never_allocated()
  local function loop(n)
    local total, step = Point.new(0, 0), { by = 1 }
    for i = 1, n do
      if i % 3 == 0 then total = total:plus(Point.new(i, 1)) else total = Point.new(total.y, step.by) end
      step.by = step.by + 1
    end
    return total.x, total.y
  end
  harness.warm(loop)
  assert_allocates_nothing(loop)
end

function cases.a_closure_that_is_inlined_is_never_allocated()
  local function each(list, visit)
    for i = 1, #list do visit(list[i]) end
  end
  local list = { 1, 2, 3 }
  local function loop(n)
    local sum = 0
    for i = 1, n do each(list, function(item) sum = sum + item * i end) end
    return sum
  end
  harness.warm(loop)
  assert_allocates_nothing(loop)
  list[2] = 2.5
  print(loop(10))
end

function cases.an_exit_rebuilds_cycles_and_identity()
  local function loop(n, late)
    local sum = 0
    for i = 1, n do
      local a, b = { value = i }, { i, false }
      a.other, b[2] = b, a
      local same = a
      sum = sum + a.other[2].value
      if i == late then
        same.value = "changed"
        print(a.value, a.other == b, b[2] == a, #b, next(b, 2))
      end
    end
    return sum
  end
  harness.warm(loop, -1)
  print(loop(100, 70))
end

function cases.an_object_that_escapes_on_one_path_stays_one_object()
  local function loop(n)
    local kept, sum = {}, 0
    for i = 1, n do
      local inner = { count = i }
      local outer = { inner = inner }
      if i % 2 == 0 then kept[1] = inner end
      if i % 3 == 0 then kept[2] = outer end
      inner.count = inner.count + 1
      sum = sum + outer.inner.count + (kept[1] and kept[1].count or 0) + (kept[2] and kept[2].inner.count or 0)
    end
    return sum
  end
  harness.warm(loop)
end

function cases.an_object_that_escapes_inside_a_loop_stays_one_object()
  local seen = {}
  local function inner(n)
    local state = { count = 0 }
    for i = 1, n do
      state.count = state.count + 1
      if i % 4 == 0 then seen[i // 4] = state end
    end
    return seen[1] == seen[2] and seen[1].count
  end
  harness.warm(function(n)
    local sum = 0
    for _ = 1, n do sum = sum + inner(9) end
    return sum
  end)
end

function cases.closures_that_outlive_their_variable_share_it()
  local function counter(start)
    local function add() start = start + 1 end
    local function get() return start end
    add()
    return add, get
  end
  local function loop(n, step)
    local sum = 0
    for i = 1, n do
      local add, get = counter(i * step)
      add()
      sum = sum + get()
    end
    return sum
  end
  harness.warm(loop, 1)
  print(loop(100, 0.5))
end

function cases.a_closure_that_was_never_made_assigns_a_watched_upvalue()
  local limit = 1
  local function read(n)
    local sum = 0
    for _ = 1, n do sum = sum + limit end
    return sum
  end
  for round = 1, 3 do
    harness.warm(read)
    for i = 1, 3 * harness.HOT do (function() limit = i * round end)() end
  end
  print(read(10))
end

-- String keys have no fixed order, so each table is compared with one that the interpreter made.
function cases.keys_come_in_the_order_that_the_interpreter_gives()
  local function keys(t)
    local list = {}
    for key in pairs(t) do list[#list + 1] = key end
    return table.concat(list, " ")
  end
  local makers = {}
  for count = 1, 18 do
    local listed, assigned = {}, {}
    for k = 1, count do
      local list = k <= count % 5 and listed or assigned
      list[#list + 1] = (list == listed and "k%d_%d = %s," or "t.k%d_%d = %s"):format(count, k, k == 2 and "gap" or k)
    end
    local source = "return function(gap) local t = { %s } %s return t end"
    local make = load(source:format(table.concat(listed), table.concat(assigned, " ")), "=objects.lua")()
    makers[count] = { make, keys(make(nil)), keys(make(true)) }
  end
  harness.warm(function(n)
    for i = 1, n do
      local make, without, with = table.unpack(makers[i % #makers + 1])
      assert(keys(make(nil)) == without and keys(make(true)) == with)
    end
  end)
end

function cases.parts_inside_a_table_can_grow_and_shrink()
  local function make(i) return { i, i + 1, i + 2, name = i } end
  harness.warm(function(n)
    local sum = 0
    for i = 1, n do
      local t = make(i)
      for k = 4, 4 + i % 7 do t[k] = k end
      if i % 2 == 0 then t[1], t[2], t[3], t[4] = nil, nil, nil, nil end
      t.a, t.b, t[100] = 1, 2, 3
      for key, value in pairs(t) do sum = sum + value * (tonumber(key) or 1) end
      sum = sum + #t
    end
    return sum
  end)
end

function cases.a_loop_that_waits_for_a_collection_ends()
  local weak = setmetatable({}, { __mode = "v" })
  local function wait(turns)
    weak[1] = {}
    while weak[1] or turns > 0 do
      local _ = { {} }
      turns = turns - 1
    end
    return "collected"
  end
  harness.warm(wait)
  print(wait(0))
end

function cases.an_object_with_a_finalizer_is_made()
  local finalized = 0
  local function finalize() finalized = finalized + 1 end
  local class = {}
  local function loop(n)
    for _ = 1, n do
      setmetatable({}, class)
      setmetatable({}, { __gc = finalize })
    end
  end
  harness.warm(loop)
  class.__gc = finalize
  loop(100)
  collectgarbage()
  collectgarbage()
  print(finalized)
end

harness.main(cases)
