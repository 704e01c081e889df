-- Errors, tracebacks and hooks see the frames that the interpreter would have.
local harness = require "harness"
local cases = {}

local function trace(...) print(xpcall(..., debug.traceback, select(2, ...))) end

local function summing(f)
  return function(n, value)
    local sum = 0
    for _ = 1, n do sum = sum + f(value) end
    return sum
  end
end

function cases.a_type_error_names_its_variable_in_an_inlined_frame()
  local function area(shape) return shape.size.width * 2 end
  local loop = summing(function(shape) return area(shape) + 1 end)
  harness.warm(loop, { size = { width = 2 } })
  for _, shape in ipairs { { size = {} }, { size = { width = "wide" } }, {}, 5 } do
    trace(loop, 10, shape)
  end
end

function cases.a_traceback_shows_tail_calls()
  local function last(value) return value + 1 end
  local function middle(value) return last(value) end
  local loop = summing(function(value) return (middle(value)) end)
  harness.warm(loop, 1)
  trace(loop, 10, {})
end

function cases.error_levels_count_inlined_frames()
  local function check(level)
    if level > 0 then error("refused", level) end
    return 1
  end
  local loop = summing(function(level) return check(level) + 1 end)
  harness.warm(loop, 0)
  for level = 1, 4 do trace(loop, 10, level) end
end

function cases.inlined_builtins_raise_their_own_errors()
  local loop = summing(function(args)
    return math.floor(assert(args[1], args[2])) + #setmetatable(args[3], nil)
  end)
  harness.warm(loop, { 1.5, "unused", {} })
  trace(loop, 10, { false, "custom" })
  trace(loop, 10, { "text" })
  trace(loop, 10, { 1.5, "unused", 3 })
  trace(loop, 10, { 1.5, "unused", setmetatable({}, { __metatable = "locked" }) })
end

function cases.errors_are_caught_in_a_hot_loop()
  local function risky(i)
    if i % 3 == 0 then error { code = i } end
    return 10 // (i % 5)
  end
  harness.warm(function(n)
    local sum, message = 0, nil
    for i = 1, n do
      local ok, result = pcall(function() return risky(i) + 1 end)
      if type(result) == "string" then
        message = result
      else
        sum = sum + (ok and result or result.code)
      end
    end
    return sum, message
  end)
end

function cases.the_debug_library_sees_inlined_frames()
  local function inner(a)
    local doubled = a * 2
    local info, name, value = debug.getinfo(1, "nlt"), debug.getlocal(1, 2)
    local outer_name, outer_value = debug.getlocal(2, 1)
    return ("%s %d %s %s=%s %s=%s"):format(
      info.name, info.currentline, info.istailcall, name, value, outer_name, outer_value), doubled
  end
  local function tail(a) return inner(a) end
  local function outer(i) return inner(i + 0.5) .. tail(i) end
  harness.warm(function(n)
    local seen
    for i = 1, n do seen = outer(i) end
    return seen, debug.traceback()
  end)
end

-- Sets a hook from below a compiled loop, and returns the events.
local function hook_events(mask, count)
  local events, armed = {}, false
  local function hook(event, line)
    events[#events + 1] = event .. " " .. (line or debug.getinfo(2, "S").linedefined)
  end
  local function arm(left)
    if armed and left == 20 then debug.sethook(hook, mask, count) end
  end
  local function increment(i) return i + 1 end
  local function through(i) return increment(i) end
  local function loop(n)
    local sum = 0
    for i = 1, n do
      pcall(arm, n - i)
      sum = sum + through(i)
    end
    return sum
  end
  harness.warm(loop)
  armed = true
  local sum = loop(100)
  debug.sethook()
  armed = false
  print(sum, loop(harness.HOT), table.concat(events, "\n"))
end

function cases.a_line_hook_set_in_a_hot_loop_sees_every_line() hook_events("l") end
function cases.a_call_hook_set_in_a_hot_loop_sees_inlined_calls() hook_events("cr") end
function cases.a_count_hook_set_in_a_hot_loop_counts_alike() hook_events("", 7) end

-- Sets a hook inside an instruction, or between two that the interpreter runs as one.
local function hook_set_midway(make_step)
  local armed, events = false, {}
  local function hook(event, line) events[#events + 1] = line or event end
  local function arm(left)
    if armed and left == 20 then debug.sethook(hook, "l", 1) end
  end
  local step = make_step(arm)
  local function loop(n)
    for i = 1, n do step(n - i) end
    return n
  end
  harness.warm(loop)
  armed = true
  loop(100)
  debug.sethook()
  print(table.concat(events, " "))
end

function cases.a_hook_set_under_a_tail_call_does_not_see_its_return()
  hook_set_midway(function(arm)
    return function(left) return pcall(arm, left) end
  end)
end

function cases.a_hook_set_by_an_iterator_does_not_see_the_test_of_its_loop()
  hook_set_midway(function(arm)
    local function inlined(left) arm(left) end
    local function called(...) arm(...) end
    return function(left)
      for _ in inlined, left do end
      debug.sethook()
      for _ in called, left + 10 do end
    end
  end)
end

function cases.a_hook_set_by_a_closing_method_does_not_see_the_return_again()
  hook_set_midway(function(arm)
    local closable = setmetatable({}, { __close = function(self) arm(self.left) end })
    return function(left)
      closable.left = left
      local _ <close> = closable
    end
  end)
end

function cases.a_count_hook_stops_a_loop_that_was_compiled()
  local function loop(n)
    while n ~= 0 do n = n - 1 end
    return n
  end
  harness.warm(loop)
  local thread = coroutine.create(loop)
  debug.sethook(thread, function() error("too long") end, "", 10000)
  print(coroutine.resume(thread, -1))
end

function cases.stripped_bytecode_compiles_and_reports_errors()
  local loop = load(string.dump(function(n, value)
    local function double(x) return x * 2 end
    local sum = 0
    for _ = 1, n do sum = sum + double(value) end
    return sum
  end, true))
  harness.warm(loop, 1)
  print(loop(10, 0.5))
  trace(loop, 10, {})
end

harness.main(cases)
