-- Memory while one compiled loop loads, heats and drops functions, whose errors pass compiled frames.
--   JITD=threshold=8,code-limit=1M,stats jitd-lua bench/scaling/churn.lua [FUNCTIONS [KEPT_ALIVE]]
local count, kept = tonumber(arg[1] or 100000), tonumber(arg[2] or 1)
local source = "local s = 0 for i = 1, ... do s = s + i * %d end error(s)"
local recent = {}

local function relay(work, depth)
  if depth == 0 then return 1 + work(100) end
  return 1 + relay(work, depth - 1)
end

local function resident()
  local status <close> = assert(io.open("/proc/self/status"))
  return status:read("a"):match("VmRSS:%s*(%d+ kB)")
end

for n = 1, count do
  recent[n % kept] = load(source:format(n), "=chunk " .. n)
  for _ = 1, 4 do assert(select(2, pcall(relay, recent[n % kept], 3)) == 5050 * n) end
  if n % (count // 10) == 0 then print(n, resident()) end
end
