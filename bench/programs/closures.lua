-- A parser of arithmetic from combinators, and an evaluator that compiles its tree to closures.
local function char(set)
  return function(text, at)
    local c = text:sub(at, at)
    if c ~= "" and set:find(c, 1, true) then return c, at + 1 end
  end
end

local function map(parser, convert)
  return function(text, at)
    local value, after = parser(text, at)
    if after then return convert(value), after end
  end
end

local function either(...)
  local choices = { ... }
  return function(text, at)
    for _, choice in ipairs(choices) do
      local value, after = choice(text, at)
      if after then return value, after end
    end
  end
end

local operators = {
  ["+"] = function(a, b) return function(x) return a(x) + b(x) end end,
  ["-"] = function(a, b) return function(x) return a(x) - b(x) end end,
  ["*"] = function(a, b) return function(x) return a(x) * b(x) % 1009 end end,
}

local function chain(operand, operator)
  return function(text, at)
    local left, after = operand(text, at)
    while after do
      local symbol, next_at = operator(text, after)
      if not symbol then break end
      local right
      right, after = operand(text, next_at)
      left = operators[symbol](left, right)
    end
    return left, after
  end
end

local sum
local function group(text, at)
  if text:sub(at, at) ~= "(" then return end
  local value, after = sum(text, at + 1)
  return value, after + 1
end
local digit = map(char "0123456789", function(c)
  local n = tonumber(c)
  return function() return n end
end)
local variable = map(char "x", function() return function(x) return x end end)
sum = chain(chain(either(digit, variable, group), char "*"), char "+-")

local total = 0
for i = 1, 40000 do
  local formula = sum(("(x+%d)*(x*x-%d)+7*(x-(3+x)*%d)"):format(i % 10, i % 7, i % 9), 1)
  for x = 1, 20 do total = total + formula(x) end
end
print(total)
