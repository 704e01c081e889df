-- How the time of a compile grows with the size of a function, from bytecode to installed code.
--   JITD=sync,threshold=8,stats jitd-lua bench/scaling/compile_time.lua [SHAPE]
local SIZES, RUNS, LAST_PROFILED_CALL = { 500, 1000, 2000, 5000 }, 9, 7

local function repeated(count, text)
  local parts = {}
  for n = 1, count do parts[n] = text:gsub("#", n % 100 + 2):gsub("%$", n % 40 + 1):gsub("@", n) end
  return table.concat(parts, "\n")
end

-- The depth grows with the size. Every path runs, and the innermost loop makes `trips` trips.
local function nest(opening, most, count, closing)
  local depth = math.max(1, math.min(most, count * most // 1200))
  local level = opening .. " " .. repeated(count // depth, "a = a + t[1] * #")
  return repeated(depth, level) .. " for i = 1, trips do b = b + i end" .. (closing or " end"):rep(depth)
end

local LOCALS = repeated(40, "local v@ = a + @")
local SUM = " " .. repeated(40, "b = b + v@")

local shapes = {
  { "straight", function(n) return repeated(n, "a = (a * # + b) & 1023 b = b + a") end },
  { "fields", function(n) return repeated(n, "t.k# = a a = a + t.k#") end },
  { "calls", function(n) return repeated(n, "a = a + rawlen(t)") end },
  { "branchy", function(n) return repeated(n, "if odd then a = a + # else b = b + t[1] end") end },
  { "branchy fields", function(n) return repeated(n, "if odd then t.k@ = a else t.k@ = b end") end },
  { "branchy locals", function(n) return LOCALS .. " " .. repeated(n, "if odd then v$ = v$ + t[1] end") .. SUM end },
  { "one exit", function(n) return repeated(n, "a = a + b if a == -1 then goto done end") .. " ::done::" end },
  { "loops", function(n) return repeated(n, "for i = 1, t[1] do a = a + i * # end") end },
  { "nested ifs", function(n) return nest("if a ~= -# then", 180, n) end },
  { "nested repeats", function(n) return nest("repeat", 180, n, " until b > 0") end },
  { "nested fors", function(n) return nest("for i = 1, t[1] do", 45, n) end },
  { "entered deep", function(n) return nest("for i = 1, t[1] do", 45, n) end, trips = 20 },
}

local function define(body)
  return assert(load("return function(t, odd, trips) local a, b = 1, 2 " .. body .. " return a + b end"))()
end

-- The length of the code is the fourth number after the header of a stripped dump.
local function bytecodes(f)
  local dump, at, number = string.dump(f, true), 33, 0
  for field = 1, 4 do
    if field == 4 then at = at + 3 end
    number = 0
    repeat
      local byte = dump:byte(at)
      number, at = number << 7 | byte & 127, at + 1
    until byte >= 128
  end
  return number
end

local function body_of_size(shape, size)
  local low, high = 1, size
  while low < high do
    local count = (low + high) // 2
    if bytecodes(define(shape(count))) < size then low = count + 1 else high = count end
  end
  return shape(low)
end

-- The slowest call is the one that compiles.
local function compile_seconds(body, trips)
  local f, t, slowest = define(body), { 1 }, 0
  collectgarbage()
  for call = 1, LAST_PROFILED_CALL + (trips and 0 or 1) do
    local started = os.clock()
    assert(pcall(f, t, call % 2 == 0, call == LAST_PROFILED_CALL and trips or 1))
    slowest = math.max(slowest, os.clock() - started)
  end
  return slowest
end

print(("%-14s %9s %9s %12s %14s"):format("shape", "bytecodes", "ms", "us/bytecode", "over n log n"))
for _, row in ipairs(shapes) do
  local name, shape, first = row[1], row[2], nil
  for _, size in ipairs((arg[1] or name) == name and SIZES or {}) do
    local body, best = body_of_size(shape, size), math.huge
    for _ = 1, RUNS do best = math.min(best, compile_seconds(body, row.trips)) end
    local n = bytecodes(define(body))
    local scaled = best / (n * math.log(n))
    first = first or scaled
    print(("%-14s %9d %9.2f %12.2f %14.2f"):format(name, n, best * 1e3, best * 1e6 / n, scaled / first))
  end
end
