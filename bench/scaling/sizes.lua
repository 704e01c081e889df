-- What the operations that compile inline cost as their input grows. Run it with jitd-lua, and with lua5.4:
--   jitd-lua scaling/sizes.lua
-- It prints the nanoseconds of CPU time that one takes, for sizes from 1 to a million.
local TEXT = "local text = ('a'):rep(n) .. 'xy'"
local LIST = "local list = {} for i = 1, n do list[i] = i end"

local operations = {
  { TEXT, "r = text:find('xy')" },
  { TEXT, "r = text:find('ax', 1, true)" },
  { TEXT, "r = text:match('x.')" },
  { TEXT, "r = text:match('^(.-)x')" },
  { TEXT .. " .. '\u{e9}'", "r = text:match('^.-%s')" },
  { TEXT, "r = text:sub(2)" },
  { TEXT, "r = text .. 'x'" },
  { LIST, "table.insert(list, 1, 0) table.remove(list, 1)" },
  { LIST, "list[#list + 1] = 0 list[#list] = nil" },
  { LIST, "r = table.move(list, 1, n, 1, {})" },
  { LIST, "for _, v in pairs(list) do r = v end" },
}

for _, operation in ipairs(operations) do
  local source = "local n, r = ... %s return function(times) for _ = 1, times do %s end end"
  local prepare, row = assert(load(source:format(table.unpack(operation)))), {}
  -- All sizes share one function, which is compiled here.
  prepare(1)(200000)
  for _, n in ipairs { 1, 30, 1000, 30000, 1000000 } do
    local run, times, started = prepare(n), 0, os.clock()
    repeat
      run(times + 1)
      times = 2 * times + 1
    until os.clock() - started > 0.1
    row[#row + 1] = ("%10.0f"):format((os.clock() - started) / times * 1e9)
  end
  print(table.concat(row), operation[2])
end
