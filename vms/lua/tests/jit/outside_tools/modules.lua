local harness = require "harness"
local cases = {}

function cases.lpeg()
  local lpeg = require "lpeg"
  local weight = 1
  local number = lpeg.R "09" ^ 1 / function(digits) return tonumber(digits) * weight end
  local sum = lpeg.Ct(number * ("+" * number) ^ 0) / function(terms)
    local total = 0
    for _, term in ipairs(terms) do total = total + term end
    return total
  end
  local function loop(n)
    local total = 0
    for i = 1, n do total = total + sum:match(i .. "+2+30") end
    return total
  end
  harness.warm(loop)
  weight = 0.5
  print(loop(100))
  weight = nil
  print(pcall(loop, 1))
end

function cases.cjson()
  local cjson = require "cjson"
  local function loop(n, extra)
    local total = 0
    for i = 1, n do
      local copy = cjson.decode(cjson.encode { id = i, tags = { "a", i .. "" }, extra = extra })
      total = total + copy.id + #copy.tags[2]
    end
    return total
  end
  harness.warm(loop)
  print(loop(100, cjson.null))
  print(pcall(loop, 1, print))
end

harness.main(cases)
