-- Runs particles.lua without and with the JIT, and shows the times and some of the JIT's log.
local lua, program = arg[-1], arg[0]:gsub("[^/]*$", "particles.lua", 1)

local function quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

-- Returns the output, the log, and the processor time of all threads, compiling included.
local function run(options)
  local timed = ("dofile(%q) print(os.clock())"):format(program)
  local pipe = io.popen(("JITD=%s %s -e %s 2>&1"):format(options, quote(lua), quote(timed)))
  local output, log = {}, {}
  for line in pipe:lines() do table.insert(line:find("^jitd: ") and log or output, line) end
  assert(pipe:close(), table.concat(output, "\n"))
  local seconds = tonumber(table.remove(output))
  return table.concat(output, " "), log, seconds
end

print(("\n%s, in processor time with warm-up and compiling:\n"):format(program))
local expected, _, interpreted = run("off")
print(("  without the JIT  %5.2f s   prints %s"):format(interpreted, expected))
local output, log, compiled = run("log")
print(("  with the JIT     %5.2f s   prints %s"):format(compiled, output))
assert(output == expected, "the JIT changed the program's output")
print(("  speed-up         %5.1fx"):format(interpreted / compiled))

-- Shows the next line of the log that matches.
local position = 0
local function show(explanation, pattern)
  repeat
    position = position + 1
  until assert(log[position], "the log has no line like " .. pattern):find(pattern)
  print(("\n  %s\n    %s"):format(explanation, log[position]))
end

print(("\nFrom the %d lines of JITD=log:"):format(#log))
show("A hot loop is compiled while it runs.", "compile simulate")
show("One mass becomes a float. A guard fails, and the interpreter takes over.", "deopt.*saw float")
show("The inlined global `gravity` is redefined. Code that relied on it is patched.",
  "invalidate.*'gravity'")
show("The new definition is compiled.", "compile ")
