-- Coroutines whose compiled frames are suspended, and all that can happen to those meanwhile.
local harness = require "harness"
local cases = {}

-- Yields each of the 2^depth leaves of a tree, and returns the sum of the answers.
local function walk(depth, base)
  if depth == 0 then return coroutine.yield(base) + 0 end
  local left = walk(depth - 1, base * 2)
  return left + walk(depth - 1, base * 2 + 1)
end

local function walk_forever()
  local total = 0
  while true do total = total + walk(4, 1) end
end

-- A coroutine that has just yielded from five compiled frames.
local function suspended_walker(body)
  local thread = coroutine.create(body or walk_forever)
  harness.warm(function(n)
    local sum = 0
    for i = 1, n do sum = sum + select(2, assert(coroutine.resume(thread, i))) end
    return sum
  end)
  return thread
end

local function print_steps(thread, count)
  for i = 1, count do print(coroutine.resume(thread, i)) end
end

function cases.every_waiting_frame_goes_on_in_compiled_code()
  local thread = suspended_walker()
  for i = 1, 3 * harness.HOT do assert(coroutine.resume(thread, i)) end
  print_steps(thread, 20)
end

function cases.a_resumed_frame_gets_another_type()
  local thread = suspended_walker()
  for _, answer in ipairs { 0.5, 1, "2", 3, {} } do print(coroutine.resume(thread, answer)) end
  print(debug.traceback(thread))
end

function cases.the_debug_library_sees_and_changes_suspended_frames()
  local thread = suspended_walker()
  print(debug.traceback(thread))
  for level = 1, 5 do print(debug.getlocal(thread, level, 2)) end
  for level = 2, 5 do debug.setlocal(thread, level, 2, 1000 * level) end
  print_steps(thread, 20)
end

function cases.a_hook_is_set_on_a_suspended_coroutine()
  local thread = suspended_walker()
  debug.sethook(thread, function(event, line) print(event, line) end, "crl")
  print_steps(thread, 5)
end

function cases.code_is_invalidated_under_suspended_frames()
  weight = math.abs
  local function weigh(depth)
    if depth == 0 then return weight(coroutine.yield(0)) end
    return weight(weigh(depth - 1)) + weight(weigh(depth - 1))
  end
  local thread = suspended_walker(function()
    while true do coroutine.yield(weigh(3)) end
  end)
  weight = function(x) return -x end
  collectgarbage()
  print_steps(thread, 30)
end

function cases.a_suspended_coroutine_is_closed_or_collected()
  local closed = 0
  local closer = setmetatable({}, { __close = function() closed = closed + 1 end })
  local function body()
    local _ <close> = closer
    return walk(3, 1)
  end
  harness.warm(function(n)
    for i = 1, n // 4 do
      local thread = coroutine.create(body)
      for _ = 0, i % 10 do coroutine.resume(thread, i) end
      if i % 2 == 0 then coroutine.close(thread) end
    end
    return closed
  end)
end

function cases.an_error_after_a_resume_reaches_the_pcall_before_it()
  local function fail_at(limit)
    if walk(1, 1) % limit == 0 then error("divisible") end
    return limit
  end
  local thread = suspended_walker(function()
    while true do
      local _, plain = pcall(fail_at, 3)
      local _, handled = xpcall(fail_at, string.upper, 5)
      coroutine.yield(#tostring(plain) + #tostring(handled))
    end
  end)
  print_steps(thread, 30)
end

function cases.any_number_of_values_crosses_a_switch()
  local function echo(...) return echo(coroutine.yield(select("#", ...), ...)) end
  local step, thread = coroutine.wrap(echo), coroutine.create(echo)
  local function loop(n, ...)
    for _ = 2, n do
      step(...)
      coroutine.resume(thread, ...)
    end
    return select("#", coroutine.resume(thread, ...)), step(...)
  end
  harness.warm(loop, 1)
  for _, count in ipairs { 0, 2, 19, 20, 300 } do print(loop(50, table.unpack({}, 1, count))) end
end

function cases.coroutines_resume_each_other()
  local function stage(source)
    return coroutine.wrap(function()
      while true do coroutine.yield(source(1) + 1) end
    end)
  end
  local last = coroutine.wrap(walk_forever)
  for _ = 1, 5 do last = stage(last) end
  harness.warm(function(n)
    local sum = 0
    for _ = 1, n do sum = sum + last() end
    return sum
  end)
  for _ = 1, 300 do last = stage(last) end
  print((pcall(last)), pcall(last))
end

harness.main(cases)
