-- main.lua                   lists the opcodes, having checked that each is in its loop
-- main.lua OPCODE [measure]  warms that loop up, and then perhaps runs it for long
local bytecode, loops = require "opcodes.bytecode", require "opcodes.loops"

local TEMPLATE = [[
local up, object = 0, ...
local callee = %s
return function(n, never)
  %s
  local sum, x, three, list, record = 0, 0, 3, { 10, 20, 30, 40 }, { field = 1 }
  for i = 1, n do
    %s
  end
  return sum, x, up, global, list[2], record.field
end, callee]]

local function build(opcode)
  local loop = assert(loops[opcode], opcode .. " has no loop")
  local object = setmetatable({ value = 5 }, {
    __add = function(self, other) return self.value + other end,
    __close = function(self) self.value = self.value + 1 end,
    __index = { get = function(self) return self.value end },
  })
  local source = TEMPLATE:format(loop.callee, loop.prologue and loop.prologue() or "", loop[1])
  return assert(load(source, "=" .. opcode))(object)
end

global = 7
local opcode, measure = ...
if not opcode then
  for _, name in ipairs(bytecode.names) do
    local loop, callee = build(name)
    local found = bytecode.loop_has(loop, callee and "CALL" or name)
    assert(found and (not callee or bytecode.function_has(callee, name)), name .. " is not used")
    print(name)
  end
  return
end

local loop = build(opcode)
-- Too few rounds to make this chunk warm, so every event in the log is the loop's.
for _ = 1, 70 do loop(200) end
if measure then print(loop(20000)) end
