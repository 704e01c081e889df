-- What a count hook costs. Run it from bench/ with jitd-lua, and with lua5.4:
--   jitd-lua scaling/count_hook.lua
-- It prints the CPU time of three programs, as the least of five runs.
local programs, report = { "closures", "matrices", "sorting" }, print
function print() end

local function seconds(program, count)
  local least = math.huge
  for _ = 1, 5 do
    collectgarbage()
    local started = os.clock()
    debug.sethook(count and print, "", count)
    dofile("programs/" .. program .. ".lua")
    debug.sethook()
    least = math.min(least, os.clock() - started)
  end
  return least
end

-- Code keeps a budget once a state has had a hook, so the runs with none come first.
for _, count in ipairs { false, 100000, 1000 } do
  local row = { count and "every " .. count or "no hook" }
  for _, program in ipairs(programs) do row[#row + 1] = ("%s %.2f s"):format(program, seconds(program, count or nil)) end
  report(table.concat(row, "\t"))
end
