-- Each case collects while compiled code has the only reference to an object, or leaves a slot
-- behind that named one.
local harness = require "harness"
local cases = {}

local function summing(term)
  harness.warm(function(n)
    local sum = 0
    for i = 1, n do sum = sum + term(i, n) end
    return sum
  end)
end

local function box(i) return { i } end

local function total(...)
  local sum = 0
  for _, boxed in ipairs { ... } do sum = sum + boxed[1] end
  return sum
end

function cases.locals_and_temporaries()
  summing(function(i)
    local a, b = { i }, { i + 1 }
    a, b = b, a
    return total({ 1 }, a, { 2 }, b, { 3 })
  end)
end

function cases.a_value_that_is_carried_around_a_loop()
  summing(function(i)
    local list
    for j = 1, 4 do list = { i + j, list } end
    return list[1] + list[2][2][2][1]
  end)
end

function cases.a_value_that_was_taken_out_of_its_table()
  local t = { x = box(0) }
  summing(function(i)
    local old = t.x
    t.x = false
    t.x = { box(i)[1], {}, {} }
    return old[1]
  end)
end

function cases.slots_of_inlined_frames()
  local function inner(a) local b = box(2) return box(a[1] + b[1]), a end
  local function outer(a) local b = box(1) local c, d = inner(box(a[1])) return total(a, b, c, d) end
  summing(function(i) return outer(box(i)) end)
end

function cases.a_closure_that_only_its_own_frame_holds()
  summing(function(i)
    local boxed = box(i)
    return (function() local _, _, _ = {}, {}, {} return boxed[1] end)()
  end)
end

function cases.arguments_of_tail_calls()
  local function down(depth, a, b)
    if depth == 0 then return total(a, b) end
    return down(depth - 1, box(b[1] + 1), a)
  end
  local function start(a) return down(3, box(0), a) end
  summing(function(i) return start(box(i)) + 1 end)
end

function cases.varargs_and_open_results()
  local function rotate(first, ...) local _ = {} return box(first[1]), ... end
  local function three(i) return box(i), box(1), box(2) end
  summing(function(i) return total(rotate(rotate(three(i)))) end)
end

function cases.operands_of_metamethods()
  local meta = {}
  local function new(i) return setmetatable({ i }, meta) end
  function meta.__add(a, b) local _ = {} return new(a[1] + b[1]) end
  function meta.__concat(a, b) return new(#tostring(a[1]) + b[1]) end
  function meta.__lt(a, b) return box(a[1])[1] < b[1] end
  function meta.__index(_, key) return box(#key) end
  summing(function(i)
    local sum = new(1) + (new(i) + new(2) .. new(3) + new(4))
    return total(sum, new(0).missing, box(new(i) < new(9) and 1 or 0))
  end)
end

function cases.the_state_of_a_generic_loop()
  summing(function(i)
    local sum = 0
    for key, value in pairs { [box(i)] = box(1), [box(2)] = box(3) } do
      sum = sum + box(0)[1] + key[1] + value[1]
    end
    return sum
  end)
end

function cases.results_while_variables_close()
  local meta = { __close = function() local _, _ = {}, {} end }
  local function guarded(i)
    local _ <close> = setmetatable({}, meta)
    return box(i), box(1)
  end
  summing(function(i) return total(guarded(i)) end)
end

function cases.frames_that_a_yield_or_an_error_leaves()
  local function pass(a) local b = box(1) return total(a, b, coroutine.yield(box(2))) end
  local resume = coroutine.wrap(function() while true do pass(box(3)) end end)
  local function raise(a) local _ = {} error(a) end
  summing(function(i) return resume(box(i))[1] + select(2, pcall(raise, box(i)))[1] end)
end

function cases.inlined_frames_that_exit_in_a_new_coroutine()
  local function inner(a, x) local b = box(1) return x + 1 + total(a, b) end
  local function middle(a, x) local b = box(2) return inner(box(3), x) + total(a, b) end
  local function outer(x) return middle(box(4), x) + 1 end
  summing(function(i, n) return coroutine.wrap(outer)(i == n and 0.5 or i) end)
end

function cases.slots_that_a_deeper_call_left_behind()
  local function deep(i) local a, b, c, d = box(i), {}, {}, {} return a[1] + #b + #c + #d end
  local function sparse(i) local a, b, c, d, e = i, 1, 2, 3, 4 return a + b + c + d + e + #{} end
  summing(function(i) return select(2, pcall(deep, i)) + #{} + sparse(i) end)
end

function cases.constants_that_code_outlives()
  summing(function(i)
    if i % 10 == 1 then current = load("return { 'constant " .. i .. "' }") end
    return #current()[1]
  end)
end

harness.main(cases)
