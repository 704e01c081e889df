-- What every generated program starts with.
local concat, format, pack, sort = table.concat, string.format, table.pack, table.sort
local isyieldable, resume, status, yield =
  coroutine.isyieldable, coroutine.resume, coroutine.status, coroutine.yield
local getinfo, getlocal, sethook, traceback =
  debug.getinfo, debug.getlocal, debug.sethook, debug.traceback
local standardmath = math

-- A worker is this program again, in a state and on a thread of its own. It gets these arguments.
local native, workername, workerrounds = ...
native = native or assert(package.loadlib("./native.so", "luaopen_native"))()
-- With a buffer, a forked child would write a worker's output again.
if workername then io.output(workername):setvbuf("no") end

-- Messages would name a function by whichever of its global names `next` finds first.
for name in next, package.loaded do package.loaded[name] = nil end

-- Iterations of the hot loop so far, what the program has seen, and how each round ended.
local clock, log, last, rounds = 0, {}, 0, {}

-- Given any input, the program waits for a line after each round, so that compiles can finish.
local rest = not workername and io.read() and function() io.write("resting\n"):flush() io.read() end or sethook

-- Runs what is due. A vararg function is not inlined, so its callers are still compiled meanwhile.
local schedule = {}
local function poll(...)
  local action = schedule[clock]
  if action then
    schedule[clock] = nil
    action()
  end
end
local polling = setmetatable({}, { __index = poll })

local function pause(value) return isyieldable() and yield(value) or value end

local function class(members)
  rawset(members, "__index", members)
  return members
end

local function closing(handler) return setmetatable({}, { __close = handler }) end

local function operators(number, integer, test)
  return {
    __add = number, __sub = number, __mul = number, __div = number, __mod = number, __pow = number,
    __idiv = number, __unm = number, __call = number, __band = integer, __bor = integer,
    __bxor = integer, __shl = integer, __shr = integer, __bnot = integer, __len = integer,
    __concat = integer, __eq = test, __lt = test, __le = test,
    __tostring = function() return "box" end,
  }
end

-- Wraps a function so that its calls are counted, or unwraps it.
local originals, wrappedcalls = {}, 0
local function toggled(original)
  if originals[original] then return originals[original] end
  local function wrapper(...)
    wrappedcalls = wrappedcalls + 1
    return original(...)
  end
  originals[wrapper] = original
  return wrapper
end

local function describe(level)
  local frame = getinfo(level + 1, "nlt")
  return frame and format("%s %s %d %s", frame.namewhat, frame.name, frame.currentline, frame.istailcall)
end

-- Leaves out what may differ: temporaries, tables, which may be weak, and the progress of a loop over
-- string keys, whose variables start with an underscore.
local function locals(level)
  local found = {}
  for index = 1, getinfo(level + 1, "l") and 60 or 0 do
    local name, value = getlocal(level + 1, index)
    if not name or name == "(temporary)" or name == "(C temporary)" then break end
    -- The name comes first: these instructions count toward a count hook, so their number must not vary either.
    local varies = name:find("^_") or type(value) == "table" or name == "(for state)" and type(value) == "string"
    found[#found + 1] = name
    found[#found + 1] = not varies and value or false
  end
  return found
end

local function setlocal(wanted, value)
  for level = 2, 8 do
    for index = 1, getinfo(level, "l") and 60 or 0 do
      local name = getlocal(level, index)
      if name == wanted then return (debug.setlocal(level, index, value)) end
      if not name then break end
    end
  end
end

local function findupvalue(closure, wanted)
  for index = 1, type(closure) == "function" and getinfo(closure, "u").nups or 0 do
    if debug.getupvalue(closure, index) == wanted then return index end
  end
end

local function setupvalue(closure, name, value)
  local index = findupvalue(closure, name)
  if index then debug.setupvalue(closure, index, value) end
end

local function upvaluejoin(closure, name, donor)
  local index = findupvalue(closure, name)
  if index then debug.upvaluejoin(closure, index, donor, 1) end
end

-- The first object to get a finalizer is the last to be finalized.
local finalized = 0
sentinel = setmetatable({}, { __gc = function() io.write("finalized ", finalized, "\n") end })
local Finalized = { __gc = function(object) finalized = finalized + object.weight end }

-- A finalizer swaps these, which breaks compiled code at any time and changes no result.
local twin, othertwin = function(x) return x end, function(x) return x end
local Swapping = { __gc = function() twin, othertwin = othertwin, twin end }

-- A finalizer would use up a count hook's budget at any time, unless it runs on another thread.
local function apart(finalizer)
  return coroutine.wrap(function(object) while true do finalizer(object) object = yield() end end)
end
local finalizeapart, swapapart = apart(Finalized.__gc), apart(Swapping.__gc)
local function budget(count)
  Finalized.__gc, Swapping.__gc = finalizeapart, swapapart
  return count
end

local cache, ephemerons = setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "k" })

-- Counts a use of something that is costly, unless the program has had its share. A worker has none.
local uses = {}
local function mayuse(feature, most)
  if workername or (uses[feature] or 0) >= most then return false end
  uses[feature] = (uses[feature] or 0) + 1
  return true
end

-- The checked Lua's allocator serves one thread, and survives only the failures that it injects itself.
local ischecked = os.getenv("JITD_COLLECT") ~= nil

-- Workers and forked children write their reports to files, which are named for their descent.
local ownname, workers, children = "report", {}, {}

local function logreports(others, await)
  for index = 1, #others do
    local status = await(others[index].handle)
    local file <close> = io.open(others[index].name)
    last = last + 2
    log[last - 1], log[last], others[index] = status, file and file:read("a"):gsub("\n", "; "), nil
  end
end

local function joinworkers() logreports(workers, native.join) end

local function startworker(roundcount, sharesallocator)
  if not mayuse("threads", 2) then return end
  sharesallocator = sharesallocator and not ischecked
  local name = format("%s-thread%d", ownname, uses.threads)
  -- The worker must not read the file itself: a forked child would share the offset, and move it as it exits.
  local file <close> = io.open("program.lua")
  workers[#workers + 1] = { name = name, handle = native.start(file:read("a"), name, roundcount, sharesallocator) }
end

-- Calls `fill` so many times under one limit. It allocates until that fails, and has no other effect.
local function exhaust(fill, times, sparekib)
  if ischecked or not mayuse("memory-limits", 1) then return end
  -- Workers, hooks and finalizers would fail at some point that varies.
  sethook() joinworkers() collectgarbage()
  -- With the short pauses that programs ask for, filling memory would take quadratic time.
  if collectgarbage("incremental", 200, 100, 13) == "generational" then collectgarbage("generational", 20, 100) end
  last = last + 1
  log[last] = native.exhaust(fill, times, sparekib)
end

local function unwinds()
  uses.backtraces = 1
  return native.unwinds()
end

-- The outermost message handler. A hook that has raised an error would raise another when 'xpcall' returns.
local function unhook(message)
  sethook()
  return traceback(message, 2)
end

-- Marks a table whose keys have no order that repeats, and so cannot be shown.
local hidden = setmetatable({}, { __mode = "k" })
function hide(t)
  hidden[t] = true
  return t
end

-- Prints what the program has seen. Objects are numbered as they are met.
local function report(...)
  -- A hook for calls keeps this from being compiled.
  sethook(type, "c")
  joinworkers()
  logreports(children, native.wait)
  local numbers, count = {}, 0
  local function show(value)
    local kind = type(value)
    if kind == "number" then return value ~= value and "nan" or format("%q", value) end
    if kind == "string" then return format("%q", value) end
    if kind == "nil" or kind == "boolean" then return tostring(value) end
    if hidden[value] then return "hidden" end
    if numbers[value] then return numbers[value] end
    count = count + 1
    numbers[value] = kind .. count
    if kind ~= "table" then return numbers[value] end
    local names, others, entries = {}, {}, {}
    for key in next, value do
      local keys = type(key) == "string" and names or others
      keys[#keys + 1] = key
    end
    -- Where a table has string keys, its layout differs from run to run.
    if names[1] then sort(names) sort(others) else entries[1] = "#" .. rawlen(value) end
    for _, keys in next, { others, names } do
      for _, key in next, keys do entries[#entries + 1] = key .. "=" .. show(rawget(value, key)) end
    end
    return numbers[value] .. "{" .. concat(entries, " ") .. "}"
  end
  local lines, finished = { show(pack(...)), clock, wrappedcalls }, 0
  for _, results in next, rounds do
    finished = finished + (results[1] and 1 or 0)
    lines[#lines + 1] = show(results)
  end
  for index = 1, last do lines[#lines + 1] = show(log[index]) end
  local features = {}
  for feature in next, uses do features[#features + 1] = feature end
  sort(features)
  io.write("rounds ", finished, " of ", #rounds, "\nused ", concat(features, " "), "\n", concat(lines, "\n"), "\n")
end

local function endafter(roundcount, finish)
  rest = function()
    roundcount = roundcount - 1
    if roundcount == 0 then finish() end
  end
end

-- The error ends `main`, whose caller then reports.
if workername then endafter(workerrounds, function() error("enough", 0) end) end

-- Returns whether this is the child, which goes on beside its parent for so many rounds.
local function fork(roundcount, closesstate)
  if not mayuse("forks", 2) then return false end
  local name = format("%s-child%d", ownname, uses.forks)
  -- The underscore keeps a hook from logging it.
  local _pid = native.fork(name)
  if _pid ~= 0 then
    children[#children + 1] = { name = name, handle = _pid }
    return false
  end
  ownname, workers, children = name, {}, {}
  endafter(roundcount, function() report() os.exit(true, closesstate) end)
  return true
end

