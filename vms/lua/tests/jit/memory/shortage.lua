-- Programs that run out of memory, again and again, and go on. They need a limit on the process.
local harness = require "harness"
local cases = {}

local ROUNDS = 6

local function exhaust(fill, ...)
  local _, problem = pcall(fill, ...)
  assert(problem == "not enough memory", problem)
end

local function tables(holder)
  while true do holder.list = { next = holder.list, 1, 2 } end
end

-- Fills memory with a list in the holder, and gives the size of the heap.
local function fill(with, holder)
  exhaust(with, holder)
  return collectgarbage("count") * 1024 // 1
end

function cases.objects_that_were_virtual_escape()
  local fillers = {
    tables,
    function(holder)
      while true do
        local a, b, c = holder.list, {}, {}
        holder.list = function() return a, b, c end
      end
    end,
    -- The first test for a collection in each iteration follows a string that exists already.
    function(holder)
      local prefix = "li"
      while true do
        local key = prefix .. "st"
        holder[key] = { holder.list, { 1 }, { 2 } }
      end
    end,
  }
  for _, filler in ipairs(fillers) do
    for _ = 1, ROUNDS do
      exhaust(filler, {})
      collectgarbage()
    end
  end
  print("recovered")
end

function cases.the_collector_is_stopped()
  collectgarbage("stop")
  cases.objects_that_were_virtual_escape()
end

function cases.a_buffer_follows_small_objects()
  for _ = 1, ROUNDS do
    local length = fill(tables, {}) * 0.4 // 1
    collectgarbage()
    -- It takes a buffer, and then a string of the same length.
    assert(#("x"):rep(length) == length)
    collectgarbage()
  end
  print("recovered")
end

function cases.small_objects_follow_large_ones()
  for _ = 1, ROUNDS do
    local holder = {}
    local size = fill(function()
      while true do holder.list = { holder.list, ("x"):rep(3000) } end
    end, holder)
    -- The newest string keeps malloc from giving its heap back.
    holder.newest = holder.list[2]
    holder.list = nil
    collectgarbage()
    assert(fill(tables, holder) > size * 0.7, "the freed memory was lost")
    holder.list = nil
    collectgarbage()
  end
  print("recovered")
end

function cases.objects_are_virtual_again_afterwards()
  exhaust(tables, {})
  collectgarbage()
  local function sum(n)
    local total = 0
    for i = 1, n do total = total + ({ i })[1] end
    return total
  end
  for _ = 1, 10 do sum(10000) end
  collectgarbage("stop")
  local before = collectgarbage("count")
  sum(10000)
  print(collectgarbage("count") - before < 100 and "recovered")
end

harness.main(cases)
