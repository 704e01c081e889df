-- Prints the share of a program's CPU time that goes to the module for LuaJIT: loading it, its listeners and its threads.
--
--     luajit -e 'dofile "bench/scaling/luajit_module.lua"' app.lua
--
-- It leaves out what LuaJIT itself spends for having its `ffi` loaded and a listener attached.
local ffi = require("ffi")
ffi.cdef("typedef struct { long seconds, nanoseconds; } Time; int clock_gettime(int clock, Time *time);")
local WALL, PROCESS, THREAD, time = 1, 2, 3, ffi.new("Time")

local function read(clock)
  ffi.C.clock_gettime(clock, time)
  return tonumber(time.seconds) + tonumber(time.nanoseconds) / 1e9
end

local spent, timed, attach = 0, {}, jit.attach
function jit.attach(listener, event)
  timed[listener] = timed[listener] or function(...)
    local started = read(WALL)
    listener(...)
    spent = spent + read(WALL) - started
  end
  attach(timed[listener], event)
end

local started = read(WALL)
require("jitd")
spent = spent + read(WALL) - started

local function report()
  local own, all = read(THREAD), read(PROCESS)
  io.stderr:write(("the module took %.1f of %.0f ms: %.2f%%\n"):format((spent + all - own) * 1e3, all * 1e3, (spent + all - own) / all * 100))
end

local exit, at_close = os.exit, newproxy(true)
getmetatable(at_close).__gc, package.loaded.at_close = report, at_close
function os.exit(...)
  report()
  exit(...)
end
