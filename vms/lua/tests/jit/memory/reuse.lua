-- Memory that objects of one size have left serves those of another.
local harness = require "harness"
local cases = {}

local function peak_kib()
  for line in io.lines("/proc/self/status") do
    local kib = line:match("^VmHWM:%s*(%d+)")
    if kib then return tonumber(kib) end
  end
end

local BATCH_KIB = 32 << 10

-- Makes a batch of strings of each length, and keeps one in `spacing` of each.
local function batches(spacing, lengths)
  local kept, before = {}, peak_kib()
  for _, length in ipairs(lengths) do
    local strings, stem = {}, ("x"):rep(length - 7)
    for i = 1, BATCH_KIB * 1024 // (length + 48) do strings[i] = stem .. 1000000 + i end
    for i = 1, #strings, spacing do kept[strings[i]] = stem .. 1000000 + i end
    strings = nil
    collectgarbage()
  end
  for text, copy in pairs(kept) do assert(text == copy) end
  local growth = (peak_kib() - before) / BATCH_KIB
  print(growth < 1.75 and "reused" or growth)
end

function cases.by_larger_classes() batches(100, { 100, 160, 220, 280, 340, 400 }) end

function cases.by_smaller_classes() batches(40, { 400, 300, 200, 150 }) end

function cases.by_medium_blocks() batches(100, { 120, 200, 700, 1000 }) end

function cases.by_large_blocks() batches(3000, { 200, 20000 }) end

function cases.by_small_blocks_after_large_ones() batches(100, { 2000, 200 }) end

-- Blocks of all sizes come, grow and go in phases, and each must keep its contents.
function cases.with_no_block_damaged()
  math.randomseed(1)
  local slots, random = {}, math.random
  local function check(slot)
    local text = slot.text
    assert(text == text:sub(1, 1):rep(slot.length) and slot[#slot] == #slot)
  end
  for phase = 1, 24 do
    local least = ({ 41, 90, 200, 380, 500, 1500 })[random(6)]
    for i = 1, 20000 do
      if slots[i] then check(slots[i]) end
      local length = random(least, least + 60)
      slots[i] = slots[i] or { 1, text = string.char(65 + i % 26):rep(length), length = length }
      for _ = 1, random(0, 3) * (phase % 3) do table.insert(slots[i], #slots[i] + 1) end
    end
    for i = 1, 20000 do
      if random(2 + phase % 4 * 10) > 1 then slots[i] = nil end
    end
    collectgarbage()
  end
  print("reused")
end

harness.main(cases)
