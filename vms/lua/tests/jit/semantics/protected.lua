-- Calls of pcall and xpcall that are inlined, and errors that are jumps.
local harness = require "harness"
local cases = {}

-- Counts the failures of `f`, and gives the last result of each outcome.
local function protecting(f)
  return function(n, argument)
    local failures, result, problem = 0
    for i = 1, n do
      local ok, value = pcall(f, i, argument)
      if ok then result = value else failures, problem = failures + 1, value end
    end
    return failures, result, problem
  end
end

function cases.errors_are_caught_without_leaving_the_code()
  local function check(i) if i % 3 == 0 then error("a multiple of three") end end
  local loop = protecting(function(i)
    check(i)
    return assert(i % 5 ~= 0, 5)
  end)
  harness.warm(loop)
  print(loop(5 * harness.HOT))
end

function cases.each_level_names_its_line()
  for level = 0, 4 do
    local f = load(([[
      local function raise(i) if i %% 2 == 0 then error("failed", %d) end end
      return function(i)
        raise(i)
        return i
      end]]):format(level), "=levels")()
    harness.warm(protecting(f))
  end
end

function cases.an_error_of_the_runtime_is_caught()
  local loop = protecting(function(i, divisor) return i // divisor end)
  harness.warm(loop, 2)
  print(loop(10, 0))
  print(loop(10, {}))
  print(loop(10, setmetatable({}, { __idiv = function() return debug.traceback("", 1):match("^.-in function 'pcall'") end })))
end

function cases.a_handler_sees_the_frames_of_the_error()
  local function inner(t) return t.field + 1 end
  local function outer(t) return inner(t) * 2 end
  local function handler(message) return debug.traceback(message, 1):match("^.-in function 'xpcall'") end
  local function loop(n, t)
    local ok, value
    for _ = 1, n do ok, value = xpcall(outer, handler, t) end
    return ok, value
  end
  harness.warm(loop, { field = 1 })
  print(loop(3, {}))
end

function cases.a_yield_follows_an_exit()
  local loop = protecting(function(i, step) return i + step end)
  local yielding = setmetatable({}, { __add = function(i) return assert(coroutine.yield(i), "refused") end })
  harness.warm(loop, 1)
  local step = coroutine.wrap(loop)
  print(step(3, yielding), step(true), step(false), step(7))
end

function cases.an_error_closes_captured_variables()
  local getters = {}
  local loop = protecting(function(i)
    local own = i
    getters[i % 4 + 1] = function() return own end
    own = own * 2
    if i % 2 == 0 then error(i) end
  end)
  harness.warm(loop)
  for _, get in ipairs(getters) do print(get()) end
end

function cases.the_protected_function_starts_to_make_calls()
  local loop = protecting(function(i, is_loud)
    if is_loud then return ("%q"):format(i):rep(i % 3 - 1):byte() + 1 end
    return i
  end)
  harness.warm(loop, false)
  for _ = 1, 4 do print(loop(harness.HOT, true)) end
end

harness.main(cases)
