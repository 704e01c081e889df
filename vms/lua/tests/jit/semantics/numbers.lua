-- Each operation gets hot on ordinary numbers, and then meets the edges.
local harness = require "harness"
local cases = {}

local INTEGERS = {
  7, 0, 1, -1, 2, -3, 63, 64, -64, 1 << 31, (1 << 53) + 1, math.maxinteger, math.mininteger,
}
local FLOATS = {
  3.0, 0.0, -0.0, 0.5, -1.0, -2.5, 2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63, 5e-324, 1e308,
  math.huge, -math.huge, 0 / 0,
}
local MIXED = { 5, 1.5, "10", "0.5", "ten", false }

-- Exact, except for the sign of NaN, which C compilers do not agree on either.
local function show(ok, value)
  if value ~= value then return "nan" end
  return ok and ("%q"):format(value) or value
end

local function apply(variant, lefts, rights)
  for _, a in ipairs(lefts) do
    local row = {}
    for index, b in ipairs(rights) do row[index] = show(pcall(variant.f, a, b)) end
    print(variant.body, show(true, a), table.concat(row, " "))
  end
end

-- Each body is compiled afresh for each type of `a` and `b`, so that the edges meet code made for
-- just those. The second pass meets what the first pass's exits have led to.
local function exercise(bodies)
  local variants = {}
  for _, body in ipairs(bodies) do
    for _, lefts in ipairs { INTEGERS, FLOATS } do
      for _, rights in ipairs(body:find("%f[%w]b%f[%W]") and { INTEGERS, FLOATS } or { { 0 } }) do
        local f = assert(load("return function(a, b) " .. body .. " end", "=edge"))()
        table.insert(variants, { f = f, body = body, lefts = lefts, rights = rights })
      end
    end
  end
  for pass = 1, 2 do
    for _, variant in ipairs(variants) do
      for _ = 1, harness.CALLS_TO_COMPILE do pcall(variant.f, variant.lefts[1], variant.rights[1]) end
    end
    harness.settle()
    if pass == 1 then harness.mark() end
    for _, variant in ipairs(variants) do
      apply(variant, variant.lefts, variant.rights)
      apply(variant, MIXED, MIXED)
    end
  end
end

-- Each operator between variables, and with each constant on either side.
local function operators(symbols, constants)
  local bodies = {}
  for symbol in symbols:gmatch("%S+") do
    table.insert(bodies, ("return a %s b"):format(symbol))
    for constant in constants:gmatch("%S+") do
      table.insert(bodies, ("return a %s (%s)"):format(symbol, constant))
      table.insert(bodies, ("return (%s) %s a"):format(constant, symbol))
    end
  end
  exercise(bodies)
end

function cases.sums_and_products() operators("+ - *", "0 -1 1000 0.0") end
function cases.quotients_and_remainders() operators("/ // %", "0 -1 8 -7 0.5") end
function cases.powers() operators("^", "0 2 -1 0.5") end
function cases.bitwise_operators() operators("& | ~", "-1 255") end
function cases.shifts() operators("<< >>", "1 -1 63 64") end
function cases.comparisons() operators("< <= > >= == ~=", "0 1.0 2^53") end

function cases.unary_operators()
  exercise { "return -a", "return ~a", "return not a", "return a .. ''" }
end

function cases.math_functions()
  exercise {
    "return math.abs(a)", "return math.floor(a)", "return math.ceil(a)", "return math.sqrt(a)",
    "return math.min(a, b)", "return math.max(a, b)", "return math.max(a, 1, b)",
    "return math.fmod(a, b)", "return math.tointeger(a)", "return math.type(a)",
  }
end

function cases.table_keys()
  exercise { "local t = { 1, 2, 3 } t[a] = 'set' return t[b]" }
end

function cases.loop_bounds_and_steps()
  local bodies = {}
  for _, range in ipairs { "a, b", "a, b, -1", "a, 9, b", "a, math.maxinteger, b", "1, a, b" } do
    table.insert(bodies, "local count, last = 0 for i = " .. range .. [[ do
      count, last = count + 1, i
      if count == 4 then break end
    end
    return count .. " " .. (last ~= last and "nan" or tostring(last))]])
  end
  exercise(bodies)
end

harness.main(cases)
