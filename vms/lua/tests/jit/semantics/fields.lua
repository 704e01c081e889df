-- Fields that are found by a name's stamp, by its address, or after a guess, and tables that are sole receivers.
local harness = require "harness"
local cases = {}

local function sum_x(n, t)
  local sum = 0
  for _ = 1, n do sum = sum + (t.x or -1) end
  return sum
end

function cases.another_name_takes_the_node()
  harness.warm(sum_x, { x = 2 })
  print(sum_x(3, { y = 2 }), sum_x(3, { [0x44] = 2 }), sum_x(3, { [true] = 2 }), sum_x(3, { x = 2.5 }))
end

function cases.a_dead_key_is_no_field()
  local t = { x = 2 }
  harness.warm(sum_x, t)
  t.x = nil
  collectgarbage()
  print(sum_x(3, t))
  t[1.5] = 7
  print(sum_x(3, t))
end

local READER = "return function(n, t) local s = 0 for _ = 1, n do s = s + (t.%s or 100) end return s end"

local function check_reader(name, other)
  local read = load(READER:format(name), "@fields.lua")()
  harness.warm(read, { [name] = 1 })
  print(read(harness.HOT, { [other] = 1 }))
end

function cases.a_name_was_a_key_before_its_code_was_loaded()
  local early = {}
  for i = 1, 2000 do early["made_at_run_time" .. i] = i end
  check_reader("made_at_run_time" .. 2000, "made_at_run_time" .. 1999)
  print(next(early) ~= nil)
end

function cases.the_stamps_run_out()
  local names = {}
  for i = 1, 70000 do names[i] = "name" .. i .. " = 1" end
  assert(load("return {" .. table.concat(names, ",") .. "}"))
  local late = load("return '" .. "late" .. "st', '" .. "late" .. "r'")
  check_reader(late())
end

function cases.a_field_is_mostly_in_one_place()
  local usual, others = { x = 1, y = 2 }, { { y = 3 }, { a = 1, b = 2, x = 5 } }
  local function loop(n, rare)
    local sum = 0
    for i = 1, n do sum = sum + ((i % 10 == 0 and rare[i // 10 % 2 + 1] or usual).x or 100) end
    return sum
  end
  harness.warm(loop, others)
  print(loop(40, { { z = 7, y = 8 }, { z = 1, x = 9 } }), loop(40, { {}, { 1, 2 } }))
end

local function new_module(step)
  local module = { count = 0 }
  function module:step() return step end
  function module:run(n)
    for _ = 1, n do self.count = self.count + self:step() end
    return self.count
  end
  return module
end

local function run_module(n, module) return module:run(n) end

function cases.a_sole_receiver_gets_a_twin()
  harness.warm(run_module, new_module(1))
  print(run_module(5, new_module(2)))
end

function cases.a_method_of_a_sole_receiver_is_replaced()
  local module = new_module(1)
  harness.warm(run_module, module)
  function module:step() return 0.5 end
  print(run_module(5, module))
end

function cases.the_state_of_a_sole_receiver_is_not_watched()
  local module = new_module(1)
  harness.warm(run_module, module)
  for start = 1, 20 do
    module.count = start
    print(run_module(harness.HOT, module))
  end
end

harness.main(cases)
