-- Each case damages the heap in a way that the checks must report.
local harness = require "harness"
local probe = package.loadlib("", "luaopen_probe")()
local cases = {}

function cases.missed_barrier()
  local t = { false }
  for _ = 1, 100 do probe.store_without_barrier(t, {}) end
end

function cases.bad_tag()
  local t = { false }
  probe.spoil_tag(t)
  collectgarbage()
end

cases.freed_slot = probe.hide_across_collection

function cases.bad_frame() probe.spoil_caller_pc() end

cases.broken_assertion = probe.misuse_api

function cases.overrun()
  probe.write_past_end { false }
  collectgarbage()
end

function cases.write_after_free()
  probe.write_after_free()
  for _ = 1, 100 do collectgarbage("collect", ("x"):rep(50000)) end
end

harness.main(cases)
