-- Inlined metamethods give what called ones do, through exits, errors and yields.
local harness = require "harness"
local cases = {}

local Box = {}
local function box(value) return setmetatable({ value = value }, Box) end
local function open(it) return type(it) == "table" and it.value or it end
function Box.__add(a, b) return box(open(a) + open(b)) end
function Box.__sub(a, b) return box(open(a) - open(b)) end
function Box.__mul(a, b) return box(open(a) * 2 + open(b)) end
function Box.__shl(a, b) return box(open(a) * 3 + open(b)) end
function Box.__unm(a, b) return box(-a.value - b.value) end
function Box.__len(a) return a.value end
function Box.__eq(a, b) return a.value == b.value and 0 or nil end
function Box.__lt(a, b) return open(a) < open(b) end
function Box.__le(a, b) return open(a) <= open(b) end
function Box.__call(self, by, missing) return self.value + by, missing end
function Box.__index(self, key) return rawget(self, "value") + (key == "extra" and 1 or key) end
function Box.__newindex(self, key, value) self.value = self.value + value end

local function operators(n, unit)
  local sum = 0
  for i = 1, n do
    local a, b = box(i * unit), box(i % 7)
    local c = -(a + b - 1) + 2.5 * a + (b * 3) + (1 << b)
    c.ignored, c[i] = 1, 2
    sum = sum + #c + c.extra + c[2] + c(1)
    if a == b or a < b or not (b <= a) then sum = sum + 1 end
  end
  return sum
end

function cases.each_metamethod_is_finished_after_an_exit()
  harness.warm(operators, 1)
  print(operators(100, 0.5))
end

function cases.a_replaced_metamethod_is_called()
  harness.warm(operators, 1)
  function Box.__sub(a) return a end
  print(operators(100, 1))
end

function cases.numbers_get_a_metamethod_of_their_own()
  harness.warm(operators, 1)
  debug.setmetatable(0, { __mul = function() return box(7) end })
  print(operators(100, 1))
end

function cases.an_error_names_the_metamethod()
  local function check(value) if value == 70.5 then error("refused") end return value end
  function Box.__add(a, b) return (check(a.value + b)) end
  local function loop(n, step)
    local sum = 0
    for i = 1, n do sum = sum + (box(i) + step) end
    return sum
  end
  harness.warm(loop, 1)
  print((select(2, xpcall(loop, debug.traceback, 100, 0.5)):match("^.-xpcall")))
end

function cases.a_metamethod_yields()
  local function pause(...) return (coroutine.yield(...)) end
  function Box.__add(a, b) return a.value + coroutine.yield(b) end
  function Box.__lt(a, b) return pause(a.value < b.value) end
  local function loop(n)
    local sum = 0
    for i = 1, n do
      if box(i % 5) < box(2) then sum = sum + (box(i) + 1) end
    end
    return nil, sum
  end
  harness.warm(function(n)
    local resume = coroutine.wrap(loop)
    local value, sum = resume(n)
    while not sum do value, sum = resume(value) end
    return sum
  end)
end

function cases.the_tail_call_of_a_metamethod_breaks_an_assumption()
  scale = 1
  local function vararg(...)
    if ... == -70 then scale = 2 end
    return ... * scale
  end
  function Box.__add(a, b) return vararg(a.value * b) end
  local function loop(n, sign)
    local sum = 0
    for i = 1, n do sum = sum + (box(i) + sign) * scale end
    return sum
  end
  harness.warm(loop, 1)
  print(loop(100, -1))
end

harness.main(cases)
