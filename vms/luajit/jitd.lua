-- Shows what stock LuaJIT 2.1 compiles, gives up, leaves and flushes in jitd's daemon and tools:
--
--     luajit -ljitd app.lua
--
-- It listens through `jit.attach`, and reports through jitd.h, of which the part that it needs is declared below.
-- The manual's luajit.md says what it shows.

local ffi, jit, util = require("ffi"), require("jit"), require("jit.util")

ffi.cdef([[
typedef struct {
  size_t size;
  const char *vm, *options, *interpreter;
  bool shares_perf_map;
  const char *script;
  bool is_of_process, is_unmetered;
} JitdAgentSpec;
typedef struct { const char *function, *file; uint32_t line; } JitdPlace;
typedef struct JitdAgent JitdAgent;
typedef struct JitdUnit JitdUnit;
typedef struct JitdCode JitdCode;

const char *jitd_last_error(void);
JitdAgent *jitd_agent_new(const JitdAgentSpec *spec);
bool jitd_agent_is_off(const JitdAgent *agent);
JitdCode *jitd_code_at(size_t address, size_t length, void *writable);
JitdCode *jitd_code_abort(const char *reason, const JitdPlace *place);
bool jitd_code_add_line(JitdCode *code, uint32_t offset, const JitdPlace *place);
JitdUnit *jitd_unit_start(const JitdAgent *agent, const JitdPlace *place, const char *detail);
size_t jitd_unit_finish(const JitdUnit *unit, JitdCode *code);
void jitd_unit_report_deopt(const JitdUnit *unit, const JitdPlace *place, uint32_t reason);
void jitd_unit_invalidate(const JitdUnit *unit, const char *cause);
void jitd_unit_free(JitdUnit *unit);
]])

local JITD_REASON_GUARD, Place = 21, ffi.typeof("JitdPlace")

-- Reporting an attempt at a trace costs 10 µs or more, and a large program makes 30,000 in a second. So only the
-- first ones are reported, and after that so many for each second of CPU time.
local FIRST_ATTEMPTS, ATTEMPTS_PER_SECOND = 100, 200
-- The clock is read once in so many attempts that are left out, and a detached listener waits until it may report so many.
local ATTEMPTS_PER_CHECK, ATTEMPTS_TO_WAKE = 64, 50

-- A side exit costs far more with a listener. So that is detached after so many, until a trace is made in a later second.
local EXITS_PER_SECOND = 100

if os.getenv("JITD_LUAJIT") == "all" then
  FIRST_ATTEMPTS, EXITS_PER_SECOND = math.huge, math.huge
end

-- The program may replace these later.
local attach, clock, getmetatable, newproxy, time = jit.attach, os.clock, getmetatable, newproxy, os.time
local getinfo, format, gsub, match = debug.getinfo, string.format, string.gsub, string.match
local floor, funcinfo, max, tracemc = math.floor, util.funcinfo, math.max, util.tracemc
local pairs, tostring, type = pairs, tostring, type

-- An install has this file in PREFIX/share/lua/5.1, and the library in PREFIX/lib or where the system looks.
local function load_library()
  local prefix = match(getinfo(1, "S").source, "^@(.*)/share/lua/5%.1/jitd%.lua$")
  local is_beside, library = pcall(ffi.load, (prefix or "") .. "/lib/libjitd.so.0")
  return is_beside and library or ffi.load("libjitd.so.0")
end

local C = load_library()

local function new_agent()
  local spec = ffi.new("JitdAgentSpec", { size = ffi.sizeof("JitdAgentSpec"), vm = "luajit" })
  spec.script = type(arg) == "table" and type(arg[0]) == "string" and arg[-1] and arg[0] or nil
  spec.is_of_process, spec.is_unmetered = true, true
  local agent = C.jitd_agent_new(spec)
  assert(agent ~= nil, ffi.string(C.jitd_last_error()))
  return agent
end

local agent = new_agent()
if C.jitd_agent_is_off(agent) then
  return {}
end

-- The struct points into the strings, so this keeps them together.
local function new_place(name, file, line)
  return { name = name, file = file, line = line, struct = Place(name, file, line) }
end

-- LuaJIT's functions have no names. One gets that by which it is called when it is first seen, by file and line.
local names = {}

-- Where each function is defined. That place has, by pc, those that events have named in the function.
local definitions = setmetatable({}, { __mode = "k" })

-- For a listener. A function that is not the one that was running has no name to give.
local function definition_of(func)
  local known = definitions[func]
  if known then
    return known
  end
  local running = getinfo(3, "fnS")
  local frame = running and running.func == func and running or getinfo(func, "S")
  local file = match(frame.source, "^@(.*)") or frame.short_src
  local key = file .. ":" .. frame.linedefined
  names[key] = names[key] or frame.name or (frame.what == "main" and "(main)" or "(anonymous)")
  definitions[func] = new_place(names[key], file, max(frame.linedefined, 0))
  return definitions[func]
end

local function place_in(definition, func, pc)
  if not definition[pc] then
    definition[pc] = new_place(definition.name, definition.file, funcinfo(func, pc).currentline or 0)
  end
  return definition[pc]
end

-- The texts of LuaJIT's errors are in a module that some installs lack.
local has_texts, texts = pcall(require, "jit.vmdef")

local function describe_abort(error, detail)
  if type(error) ~= "number" or not has_texts then
    return "error " .. tostring(error)
  elseif detail == nil then
    return texts.traceerr[error]
  end
  local template = texts.traceerr[error]
  if type(detail) == "function" then
    local info = funcinfo(detail)
    detail = info.loc or texts.ffnames[info.ffid] or "C function"
  elseif type(detail) == "number" and match(template, "bytecode") then
    detail = match(texts.bcnames, "^%w+", detail * 6 + 1)
  end
  return (gsub(template, "%%[ds]", function() return tostring(detail) end))
end

-- By number. Each has its unit, the place where it starts, and the places of the exits from which a side trace has started.
local traces = {}

local function forget(number, cause)
  local trace = traces[number]
  if trace then
    traces[number] = nil
    if cause then
      C.jitd_unit_invalidate(trace.unit, cause)
    end
    C.jitd_unit_free(trace.unit)
  end
end

local exits_to_hear, attached_at = 0, nil

local function on_exit(number, exit)
  local trace = traces[number]
  if trace then
    -- The frame's pc is not valid during this event, and asking for its line can crash LuaJIT.
    C.jitd_unit_report_deopt(trace.unit, (trace.exits[exit] or trace.start).struct, JITD_REASON_GUARD)
  end
  exits_to_hear = exits_to_hear - 1
  if exits_to_hear == 0 then
    attach(on_exit)
  end
end

local reported, allowed, skipped = 0, FIRST_ATTEMPTS, 0

local function allowance()
  return FIRST_ATTEMPTS + floor(ATTEMPTS_PER_SECOND * clock())
end

local function may_report_attempt()
  if reported >= allowed then
    skipped = skipped + 1
    allowed = skipped % ATTEMPTS_PER_CHECK == 0 and allowance() or allowed
    return false
  end
  reported = reported + 1
  return true
end

-- Even a listener that does nothing slows a program that flushes all the time. With no listener there is no event to
-- wake up by, so a finalizer looks at the clock after each collection.
local function attach_when_allowed(listener)
  getmetatable(newproxy(true)).__gc = function()
    allowed = allowance()
    if reported + ATTEMPTS_TO_WAKE <= allowed then
      attach(listener, "trace")
    else
      attach_when_allowed(listener)
    end
  end
end

local function on_trace(what, number, func, pc, ...)
  if what == "start" then
    -- A number is used again once the collector has freed its trace, of which there is no event.
    forget(number)
    if not may_report_attempt() then
      return
    end
    local own = definition_of(func)
    local start = place_in(own, func, pc)
    local parent, exit = ...
    if traces[parent] then
      traces[parent].exits[exit] = start
    end
    local label = format("trace %d at line %d", number, start.line)
    traces[number] = { unit = C.jitd_unit_start(agent, own.struct, label), start = start, exits = {} }
  elseif what == "stop" and traces[number] then
    local bytes, address = tracemc(number)
    local code = C.jitd_code_at(address, #bytes, nil)
    C.jitd_code_add_line(code, 0, traces[number].start.struct)
    C.jitd_unit_finish(traces[number].unit, code)
    if exits_to_hear == 0 and time() ~= attached_at then
      exits_to_hear, attached_at = EXITS_PER_SECOND, time()
      attach(on_exit, "texit")
    end
  elseif what == "abort" and traces[number] then
    local reason, place = describe_abort(...), place_in(definition_of(func), func, pc)
    C.jitd_unit_finish(traces[number].unit, C.jitd_code_abort(reason, place.struct))
    forget(number)
  elseif what == "flush" then
    for flushed in pairs(traces) do
      forget(flushed, "all traces were flushed")
    end
    -- No unit is left whose end could be missed.
    if reported + ATTEMPTS_TO_WAKE > allowance() then
      attach(on_trace)
      attach_when_allowed(on_trace)
    end
  end
end

attach(on_trace, "trace")
return {}
