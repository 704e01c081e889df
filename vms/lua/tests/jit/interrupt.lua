-- Each case spins for ever, in code that has been compiled and has run all its paths.
local harness = require "harness"
local cases = {}

local function spin_for_ever(spin)
  for _ = 1, 3000 do assert(pcall(spin, 5)) end
  harness.mark()
  print("spinning")
  spin(math.maxinteger)
end

function cases.loop()
  spin_for_ever(function(count)
    for _ = 1, count do end
  end)
end

function cases.tail_calls()
  local function down(left)
    if left == 0 then return end
    return down(left - 1)
  end
  spin_for_ever(down)
end

harness.main(cases)
