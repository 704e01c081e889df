-- Recursions whose base case is inlined before a real call.
local harness = require "harness"
local cases = {}

local function repeating(f)
  return function(n, ...)
    local result
    for _ = 1, n // 50 + 1 do result = f(...) end
    return result
  end
end

local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end

function cases.the_argument_becomes_a_float()
  harness.warm(repeating(fib), 9)
  print(fib(9.5), fib(9.0), pcall(fib, "9"))
end

function cases.each_test_is_made_as_the_callee_would()
  local tests = { "n == 0", "n <= 0", "n < 1", "not (n > 0)", "not (n >= 1)", "not (n ~= 0)", "0 >= n", "n == 0.0" }
  for _, test in ipairs(tests) do
    local source = "local function f(m, n) if %s then return m end return f(m + 1, n - 1) + f(m, n - 1) + 1 end return f"
    local f = load(source:format(test), "@recursion.lua")()
    harness.warm(repeating(f), 1, 6)
    print(test, f(1, 7), f(2, 7.0), f(3, 0))
  end
end

local function tree(depth, leaf)
  if depth == 0 then return leaf end
  return { tree(depth - 1, leaf), (tree(depth - 1, leaf)) }
end

function cases.a_leaf_is_nil_or_false()
  local function by_truth(t)
    if not t then return 1 end
    return by_truth(t[1]) + by_truth(t[2])
  end
  local function by_nil(t)
    if t == nil then return 1 end
    return by_nil(t[1]) + by_nil(t[2])
  end
  for _, count in ipairs { by_truth, by_nil } do
    harness.warm(repeating(count), tree(6, nil))
    print(pcall(count, tree(6, false)))
  end
end

function cases.what_precedes_the_test_happens_once()
  local seen = { calls = 0 }
  local function visit(n)
    seen.calls = seen.calls + 1
    if n ~= 0 then
      visit(n - 1)
      visit(n - 1)
    end
    return seen.calls
  end
  harness.warm(repeating(visit), 6)
  setmetatable(seen, { __index = function() return 0.5 end }).calls = nil
  print(visit(6))
end

function cases.the_base_case_tail_calls_a_function_with_a_like_test()
  local function leaf(x)
    local y = x
    if y > 5 then return 100 end
    return 1
  end
  local function sum(n, ...)
    if n < 1 then return leaf(...) end
    return sum(n - 1, 0) + sum(n - 1, 0)
  end
  harness.warm(repeating(sum), 8, 0)
end

function cases.the_base_case_raises_an_error()
  local function sum(n, leaves)
    if n == 0 then return leaves.value + 1 end
    return sum(n - 1, leaves) + sum(n - 1, leaves)
  end
  harness.warm(repeating(sum), 6, { value = 1 })
  for depth = 1, 6 do
    print(xpcall(sum, function(message) return debug.traceback(message, 1):match("^.-in function 'xpcall'") end, depth, {}))
  end
end

harness.main(cases)
