-- Coroutines, to-be-closed variables, goto, and entry into running loops.
local harness = require "harness"
local cases = {}

-- Runs `body` as a coroutine, and answers each yield with `reply` of its value.
local function drive(body, n, reply)
  local thread = coroutine.create(body)
  local _, value = assert(coroutine.resume(thread, n))
  while coroutine.status(thread) == "suspended" do
    _, value = assert(coroutine.resume(thread, reply(value)))
  end
  return value
end

local function same(value) return value end
local function half(value) return value / 2 end

local function driving(body)
  local function loop(n, reply) return drive(body, n, reply) end
  harness.warm(loop, same)
  print(loop(harness.HOT, half))
end

function cases.a_yield_crosses_inlined_frames_and_pcall()
  local function inner(i) return coroutine.yield(i) + 1 end
  local function outer(i) return inner(i) * 2 end
  driving(function(n)
    local sum = 0
    for i = 1, n do sum = sum + outer(i) + select(2, pcall(outer, i)) end
    return sum
  end)
end

function cases.a_yield_crosses_each_kind_of_metamethod()
  local function ask() return coroutine.yield(3) end
  local function test() return coroutine.yield(3) == 3 end
  local meta = { __lt = test, __le = test, __eq = test }
  for name in ("index newindex add band unm len concat call close"):gmatch("%S+") do
    meta["__" .. name] = ask
  end
  local a, b = setmetatable({}, meta), setmetatable({}, meta)
  driving(function(n)
    local sum = 0
    for i = 1, n // 4 do
      local closing <close> = a
      a.field = i
      sum = sum + a.field + a[i] + (a + i) + (1 & a) + -a + #a + #("x" .. "y" .. a) + a()
      sum = sum + (a < b and 1 or 0) + (a >= 1 and 2 or 0) + (a ~= b and 4 or 0)
    end
    return sum
  end)
end

function cases.a_yield_crosses_an_iterator()
  local function step(limit, i)
    if i < limit then return i + 1, coroutine.yield(i) end
  end
  driving(function(n)
    local sum = 0
    for _, value in step, n, 0 do sum = sum + value end
    return sum
  end)
end

function cases.a_global_changes_while_a_compiled_loop_is_suspended()
  scale = same
  local next_sum = coroutine.wrap(function()
    local sum = 0
    for i = 1, math.maxinteger do
      sum = sum + scale(i)
      if i % 20 == 0 then coroutine.yield(sum) end
    end
  end)
  harness.warm(function()
    for _ = 1, 50 do next_sum() end
    return next_sum()
  end)
  scale = half
  print(next_sum(), next_sum())
end

function cases.variables_close_in_order_on_every_way_out()
  local order = 0
  local meta = { __close = function(self, problem)
    order = (order * 31 + self.id + (problem and 1000 or 0)) % 1000003
  end }
  local function resource(id) return setmetatable({ id = id }, meta) end
  local function leave(way)
    local outer <close> = resource(1)
    for _ in next, { 1, 2 }, nil, resource(2) do
      local inner <close>, plain = resource(3), way
      if plain == "break" then break end
      if plain == "goto" then goto done end
      if plain == "return" then return same(order), order end
      if plain == "error" then error("failed") end
      if plain == "yield" then coroutine.yield() end
    end
    ::done::
    return order
  end
  local function loop(n, way)
    for _ = 1, n do pcall(leave, way) end
    return order, pcall(leave, way)
  end
  harness.warm(loop, "end")
  for _, way in ipairs { "break", "goto", "return", "error" } do print(loop(harness.HOT, way)) end
  local thread = coroutine.create(leave)
  print(coroutine.resume(thread, "yield"), coroutine.close(thread), order)
end

function cases.a_value_that_cannot_be_closed_is_an_error()
  local function loop(n, value)
    for _ = 1, n do local resource <close> = value end
    return n
  end
  harness.warm(loop, false)
  print(pcall(loop, 10, 5))
  print(pcall(loop, 10, setmetatable({}, { __close = function() error("stuck") end })))
end

function cases.goto_makes_a_loop_with_two_entries()
  local function loop(n, step)
    local sum = 0
    if step > 1 then goto second end
    ::first::
    sum = sum + step
    ::second::
    n = n - 1
    if n % 3 == 0 and n > 0 then goto second end
    if n > 0 then goto first end
    return sum
  end
  harness.warm(loop, 1)
  print(loop(3 * harness.HOT, 2), loop(3 * harness.HOT, 0.5))
end

function cases.each_iteration_captures_its_own_variable()
  harness.warm(function(n)
    local getters, i, sum = {}, 0, 0
    repeat
      i = i + 1
      local own = i
      getters[i] = function() own = own + 1 return own end
      if i % 2 == 0 then goto continue end
      own = own * getters[i]()
      ::continue::
    until own > 0 and i == n
    for _, get in ipairs(getters) do sum = sum + get() end
    return sum
  end)
end

function cases.a_running_loop_is_entered_at_depth()
  local sum = 0
  for _, step in ipairs { 1, 1, 0.5 } do
    if step < 1 then harness.mark() end
    for scale = 1.0, 2.0, 0.5 do
      local rounds = 0
      while rounds < 2 do
        repeat
          for i = harness.HOT, 1, -1 do sum = sum + i * step + scale end
          rounds = rounds + 1
        until true
      end
      harness.settle()
      print(sum)
    end
  end
end

function cases.a_table_changes_shape_under_a_loop()
  local function loop(n, list)
    local sum = 0
    for i = 1, n do
      local key = i % 8 + 1
      list[key] = (list[key] or 0) + 1
      sum = sum + list[key]
    end
    return sum
  end
  harness.warm(loop, { 1, 2, 3, 4, 5, 6, 7, 8 })
  print(loop(100, {}), loop(100, { 1, nil, 3.5 }), loop(100, { [8] = 1, [2.0] = 2 }))
  print(loop(100, setmetatable({}, { __index = rawlen, __newindex = same })))
end

function cases.a_loop_at_the_first_instruction_is_no_call_to_a_hook()
  local left, hook_at, calls = 0, -1, {}
  local function note() calls[#calls + 1] = debug.getinfo(2, "S").linedefined end
  local counter = setmetatable({}, { __lt = function()
    left = left - 1
    if left == hook_at then debug.sethook(note, "c") end
    return left == 0
  end })
  local function spin(value) repeat until value < value end
  local function loop(n)
    left = n
    return pcall(spin, counter)
  end
  harness.warm(loop)
  hook_at = 2
  loop(100)
  debug.sethook()
  print(table.concat(calls, " "))
end

function cases.new_coroutines_have_room_for_compiled_calls()
  local function deep(a) local b, c, d, e, f, g, h, i, j, k, l, m = a; return tostring(a) end
  local function deeper(a) local b, c, d, e, f, g, h, i, j, k, l, m = a; return (deep(a)) end
  local function body(a) local b, c, d, e, f, g, h, i, j, k, l, m = a; return #deeper(a) end
  collectgarbage("stop")
  for round = 1, 9 do
    local total = 0
    for i = 1, harness.HOT do total = total + coroutine.wrap(body)(i) end
    print(total)
    harness.settle()
    if round == 8 then harness.mark() end
  end
end

function cases.a_resumed_coroutine_goes_on_in_compiled_code()
  local consumer = coroutine.wrap(function()
    local low, high, sum = 0, 0, 0
    while true do
      local value = coroutine.yield(sum)
      low, high = (low * 3 + value) % 1000, (high * 5 + low) % 1001
      sum = sum + low * 2 + high * 3 - value
    end
  end)
  local function feed(n, step)
    local last
    for i = 1, n do last = consumer(i * step) end
    return last
  end
  harness.warm(feed, 1)
  -- Only code that was entered after the yield can notice this.
  for _ = 1, 3 do print(consumer(0.5)) end
  print(pcall(consumer, "text"))
end

harness.main(cases)
