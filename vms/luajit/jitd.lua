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

local JITD_REASON_GUARD = 21

-- A side exit costs far more with a listener. So after the first ones, no more are heard than so many in each second
-- of CPU time.
local FREE_EXITS, EXITS_PER_SECOND, EXITS_PER_BATCH = 1000, 2000, 100

-- The program may replace these later.
local getinfo, clock, format, gsub, match = debug.getinfo, os.clock, string.format, string.gsub, string.match
local pairs, pcall, require, tostring, type = pairs, pcall, require, tostring, type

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

-- LuaJIT's functions have no names. One gets that by which it is called when it is first seen, by file and line.
local names = {}

-- `frame` is what `getinfo` has said of a function.
local function place_of(frame, line)
  local file = match(frame.source, "^@(.*)") or frame.short_src
  local key = file .. ":" .. frame.linedefined
  names[key] = names[key] or frame.name or (frame.what == "main" and "(main)" or "(anonymous)")
  return { name = names[key], file = file, line = line }
end

-- The result points into the strings of `place`, and lasts until the next call.
local scratch = ffi.new("JitdPlace")
local function as_struct(place)
  scratch["function"], scratch.file, scratch.line = place.name, place.file, place.line
  return scratch
end

-- For a listener: the function that an event names, with its name if that is the one that was running.
local function frame_of(func)
  local running = getinfo(3, "fnS")
  return running and running.func == func and running or getinfo(func, "S")
end

local function line_of(func, pc)
  return util.funcinfo(func, pc).currentline or 0
end

-- The texts of LuaJIT's errors are in a module that some installs lack.
local function describe_abort(error, detail)
  local has_texts, texts = pcall(require, "jit.vmdef")
  if type(error) ~= "number" or not has_texts then
    return "error " .. tostring(error)
  end
  local template = texts.traceerr[error]
  if type(detail) == "function" then
    local info = util.funcinfo(detail)
    detail = info.loc or texts.ffnames[info.ffid] or "C function"
  elseif type(detail) == "number" and match(template, "bytecode") then
    detail = match(texts.bcnames, "^" .. ("......"):rep(detail) .. "(%w+)")
  end
  return (gsub(template, "%%[ds]", function() return tostring(detail) end))
end

-- By number. Each has its unit, the place where it starts, and the places of the exits that it has taken.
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

local exits, hears_exits = 0, false

local function may_hear_exits()
  return exits < FREE_EXITS + EXITS_PER_SECOND * clock()
end

local function on_exit(number, exit)
  local trace = traces[number]
  if trace then
    if not trace.exits[exit] then
      local frame = getinfo(2, "nSl")
      trace.exits[exit] = frame and frame.currentline > 0 and place_of(frame, frame.currentline) or trace.start
    end
    C.jitd_unit_report_deopt(trace.unit, as_struct(trace.exits[exit]), JITD_REASON_GUARD)
  end
  exits = exits + 1
  if exits % EXITS_PER_BATCH == 0 and not may_hear_exits() then
    hears_exits = false
    jit.attach(on_exit)
  end
end

local function on_trace(what, number, func, pc, error, detail)
  if what == "start" then
    -- A number is used again once the collector has freed its trace, of which there is no event.
    forget(number)
    local frame = frame_of(func)
    local start = place_of(frame, line_of(func, pc))
    local label = format("trace %d at line %d", number, start.line)
    local own = place_of(frame, frame.linedefined)
    traces[number] = { unit = C.jitd_unit_start(agent, as_struct(own), label), start = start, exits = {} }
  elseif what == "stop" and traces[number] then
    local bytes, address = util.tracemc(number)
    local code = C.jitd_code_at(address, #bytes, nil)
    C.jitd_code_add_line(code, 0, as_struct(traces[number].start))
    C.jitd_unit_finish(traces[number].unit, code)
    if not hears_exits and may_hear_exits() then
      hears_exits = true
      jit.attach(on_exit, "texit")
    end
  elseif what == "abort" and traces[number] then
    local reason, place = describe_abort(error, detail), place_of(frame_of(func), line_of(func, pc))
    C.jitd_unit_finish(traces[number].unit, C.jitd_code_abort(reason, as_struct(place)))
    forget(number)
  elseif what == "flush" then
    for flushed in pairs(traces) do
      forget(flushed, "all traces were flushed")
    end
  end
end

jit.attach(on_trace, "trace")
return {}
