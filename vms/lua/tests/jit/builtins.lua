-- Runs the statement on the command line in a loop, which is all that gets hot.
local loop = assert(load([[
  local text, list, record, key, x = "a1 b2", { 1, 2, 3, 4, 5, 6, 7 }, { field = 1 }, "field"
  text, key = text:lower(), key:lower()
  for i = 1, 300 do ]] .. arg[1] .. " end", "=statement"))
loop(1, 2, 3)
