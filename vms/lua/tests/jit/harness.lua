-- What the test programs share. Their output must not depend on the JITD options.
local harness = {}

local options = os.getenv("JITD") or ""
local log = options:match("log=([^,]+)")
local in_background = log and not options:find(",sync") and not options:find(",off")

-- Waits until no thread of this process has work, so that a slow compile cannot fail a test.
function harness.settle()
  if in_background then
    os.execute("while grep -qs '^State:.[RD]' /proc/$PPID/task/*/status; do sleep 0.002; done")
  end
end

-- Writes a line to the JIT's log. Tests look at the events after the last one.
function harness.mark()
  if log then assert(io.open(log, "a")):write("mark\n"):close() end
end

-- On one core, the budget may have a compile wait for more ticks.
local on_one_core = os.getenv("ON_ONE_CORE") == "true"

-- The iterations of a hot loop.
harness.HOT = on_one_core and 6000 or 1000

-- Calls that pass the threshold and its profiling. No output may depend on it.
harness.CALLS_TO_COMPILE = (options:find("threshold=") or options:find("off$")) and 1000
  or on_one_core and 90000 or 6000

-- Unlike `pcall`, it keeps the callee from being inlined, which would leave it without code of its own.
local function call_apart(f, ...) return coroutine.wrap(f)(...) end

-- Prints the results of `loop(HOT, ...)` often enough for its code to be compiled and stable, and
-- marks the log.
function harness.warm(loop, ...)
  for _ = 1, 4 do
    for _ = 1, 4 do print(call_apart(loop, harness.HOT, ...)) end
    harness.settle()
  end
  -- A callee that the loop has inlined meanwhile finds its own code only at its next poll.
  for _ = 1, 30 do pcall(call_apart, loop, 1, ...) end
  harness.mark()
end

-- Runs the case that the command line names, or lists them all.
function harness.main(cases)
  if arg[1] then return cases[arg[1]]() end
  for name in pairs(cases) do print(name) end
end

return harness
