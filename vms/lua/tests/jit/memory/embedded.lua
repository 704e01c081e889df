-- States that have an embedder's own allocator.
local harness, native = require "harness", require "native"
local cases = {}

-- Only the first few of its objects exist, once it is compiled.
local TEMPORARIES = [[
  local function sum(n)
    local total = 0
    for i = 1, n do
      local point = { x = i, y = 1 }
      total = total + point.x + point.y
    end
    return total
  end
  assert(sum(1000000) == 500001500000)
]]

function cases.objects_are_virtual_under_its_allocator()
  local requests = native.embed(TEMPORARIES, 1 << 20)
  print(requests < 100000)
end

function cases.its_allocator_is_told_of_each_table_that_escapes()
  local _, _, tables = native.embed("for i = 1, 100000 do latest = { i } end" .. TEMPORARIES, 1 << 20)
  print(tables > 100000)
end

function cases.a_limit_holds_however_often_it_is_met()
  local chunk = [[
    local kept, count = nil, 0
    local function fill()
      while true do
        kept = { kept }
        count = count + 1
      end
    end
    for _ = 1, 300 do assert(not pcall(fill)) end
    kept = nil
    assert(count * 80 < (1 << 20) + (64 << 10), count)
    collectgarbage()
  ]]
  local _, is_all_freed = native.embed(chunk .. TEMPORARIES, 1 << 20)
  print(is_all_freed)
end

harness.main(cases)
