-- Call sites, argument and result counts, recursion and environments.
local harness = require "harness"
local cases = {}

local function calling(n, callees)
  local sum = 0
  for i = 1, n do sum = sum + callees[i % #callees + 1](i) end
  return sum
end

function cases.a_call_site_meets_ever_more_kinds_of_callee()
  local callees = { function(i) return i end }
  harness.warm(calling, callees)
  for _, callee in ipairs {
    function(i) return i * 0.5 end,
    math.abs,
    function(...) return select("#", ...) end,
    setmetatable({}, { __call = function(_, i) return -i end }),
    coroutine.wrap(function(i) while true do i = coroutine.yield(i + 1) end end),
    tostring,
    false,
  } do
    callees[#callees + 1] = callee
    print(pcall(calling, 3 * harness.HOT, callees))
  end
end

function cases.closures_of_one_function_keep_their_own_upvalues()
  local function adder(step) return function(i) return i + step end end
  local callees = { adder(1) }
  harness.warm(calling, callees)
  for step = 2, 6 do
    callees[step] = adder(step / 2)
    print(calling(harness.HOT, callees))
  end
end

function cases.a_method_site_meets_more_classes_and_layouts()
  local function new(index)
    local class = { get = load("return (...).value * " .. index) }
    class.__index = class
    local object = setmetatable({}, class)
    for filler = 1, index do object["filler" .. filler] = filler end
    object.value = index
    return object
  end
  local objects = { new(1) }
  local function loop(n)
    local sum = 0
    for i = 1, n do sum = sum + objects[i % #objects + 1]:get() end
    return sum
  end
  harness.warm(loop)
  for index = 2, 8 do
    objects[index] = new(index)
    print(loop(2 * harness.HOT))
  end
end

function cases.result_counts_change()
  local function results(count)
    if count == 0 then return end
    if count == 1 then return 1 end
    if count == 2 then return nil, 2 end
    return table.unpack({ 1, 2, 3 }, 1, count)
  end
  local function forward(count) return results(count) end
  local function loop(n, count)
    local a, b, c, total = nil, nil, nil, 0
    for _ = 1, n do
      a, b, c = results(count)
      total = total + select("#", forward(count)) + table.pack(0, (results(count))).n
    end
    return total, a, b, c
  end
  harness.warm(loop, 1)
  for _, count in ipairs { 0, 2, 3, 300, 1 } do print(loop(harness.HOT, count)) end
end

function cases.inlined_vararg_frames_are_rebuilt()
  local function last(...) return (select(-1, ...)) + 1 end
  local function forward(first, ...) return last(first, ...) end
  local function outer(...) return forward(0, ...) * 2, ... end
  local function loop(n, value)
    local sum = 0
    for i = 1, n do sum = sum + outer(i, value) end
    return sum
  end
  harness.warm(loop, 1)
  print(loop(2, setmetatable({}, { __add = function()
    print(debug.traceback():match("^.-in local 'loop'"))
    for level = 2, 3 do print(select(2, debug.getlocal(level, -1)), (debug.getlocal(level, -2))) end
    return 1
  end })))
  print(loop(harness.HOT, 0.5))
end

function cases.argument_counts_change()
  local function fixed(a, b, c) return (a or 10) + (b or 20) + (c or 30) end
  local function variable(first, ...)
    local second, third = ...
    return fixed(...) + #{ first or 0, ... } + (second or third or 0)
  end
  local function forward(...) return variable(...) end
  local function loop(n, ...)
    local sum = 0
    for i = 1, n do sum = sum + forward(...) + variable(i) + fixed(i, 1, 2, 3) + fixed() end
    return sum, ...
  end
  harness.warm(loop, 1, 2)
  print(loop(harness.HOT))
  print(loop(harness.HOT, 1, 2.5, 3, 4))
  print(loop(harness.HOT, ("x"):rep(260):byte(1, -1)))
end

function cases.deep_recursion_changes_type_at_the_bottom()
  local function depth(n, bottom)
    if n == 0 then return bottom end
    return 1 + depth(n - 1, bottom)
  end
  harness.warm(depth, 0)
  print(depth(150000, 0), depth(150000, 0.5))
  print(coroutine.wrap(depth)(150000, "2"))
end

function cases.tail_calls_use_no_stack()
  local odd
  local function even(n) if n == 0 then return true end return odd(n - 1) end
  function odd(n, ...) if n == 0 then return false end return even(n - 1, ...) end
  harness.warm(even)
  print(even(1200001))
end

function cases.a_stack_overflow_can_be_caught()
  local function depth(n)
    if n == 0 then return 0 end
    return 1 + depth(n - 1)
  end
  harness.warm(depth)
  for _ = 1, 2 do print(pcall(depth, -1)) end
  print(coroutine.resume(coroutine.create(depth), -1))
  print(depth(harness.HOT))
end

function cases.a_stack_overflow_through_metamethods_can_be_caught()
  local chain = setmetatable({}, { __index = function(self, n)
    return n == 0 and 0 or self[n - 1] + 1
  end })
  harness.warm(function(n)
    local sum = 0
    for i = 1, n do sum = sum + chain[i % 5] end
    return sum
  end)
  local ok, message = pcall(function() return chain[-1] end)
  print(ok, message:match("stack overflow"), chain[50])
end

function cases.one_function_runs_in_several_environments()
  local function instantiate(_ENV)
    return function(n)
      total = 0
      for i = 1, n do total = total + scale(i) end
      return total
    end
  end
  local first = instantiate { scale = function(i) return i end }
  harness.warm(first)
  local second = instantiate { scale = function(i) return i / 2 end }
  local third = instantiate(setmetatable({}, { __index = { scale = math.sqrt } }))
  for _ = 1, 3 do print(second(harness.HOT), third(harness.HOT), first(harness.HOT)) end
end

function cases.a_chunk_gets_another_environment()
  local source = "local sum = 0 for _ = 1, ... do sum = sum + step end return sum"
  local chunk = load(source, "@calls.lua", "t", { step = 1 })
  harness.warm(chunk)
  debug.setupvalue(chunk, 1, { step = 2 })
  print(chunk(harness.HOT))
end

function cases.recompiles_converge_when_types_and_callees_keep_changing()
  local values = { 1, 2.5, "3", setmetatable({}, { __mul = function() return 4 end }) }
  local loop = load([[
    local n, value, record = ...
    local sum = 0
    for _ = 1, n do sum = sum + convert(value * 2) + record.field end
    return sum
  ]], "=changing")
  local function rounds(count)
    for round = 1, count do
      local record = { ["filler" .. round % 8] = 0, field = round % 3 == 0 and 0.5 or 1 }
      convert = round % 5 == 0 and math.floor or math.abs
      print(pcall(loop, 300, values[round % 4 + 1], record))
      if round % 40 == 0 then harness.settle() end
    end
  end
  -- At the default threshold, each guard may fail a hundred times.
  rounds(2400)
  harness.mark()
  rounds(120)
end

function cases.a_builtin_with_an_effect_runs_once()
  -- A second setmetatable would raise an error.
  local protected = { __metatable = "locked" }
  local function make(i, first)
    if i >= first then return setmetatable({}, protected) end
    return nil, "too early"
  end
  local function count(...) return select("#", ...) end
  local function loop(n, first)
    local total = 0
    for i = 1, n do total = total + count(make(i, first)) end
    return total
  end
  for i = 1, harness.HOT do make(i % 2, 1) end
  harness.warm(loop, math.maxinteger)
  print(loop(100, 50))
end

harness.main(cases)
