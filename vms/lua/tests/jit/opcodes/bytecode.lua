-- Reads the opcodes out of `string.dump`.
local bytecode = { names = {} }

for name in ([[
  MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL
  GETTABUP GETTABLE GETI GETFIELD SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF
  ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK SHRI SHLI
  ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN MMBINI MMBINK
  UNM BNOT NOT LEN CONCAT CLOSE TBC JMP EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET
  CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP TFORPREP TFORCALL TFORLOOP
  SETLIST CLOSURE VARARG VARARGPREP EXTRAARG
]]):gmatch("%S+") do
  table.insert(bytecode.names, name)
end

local function instructions(f)
  local dump = string.dump(f, true)
  local at = 33 -- past the header and the count of upvalues
  local function size()
    local value = 0
    repeat
      local byte = dump:byte(at)
      value, at = value << 7 | byte & 0x7f, at + 1
    until byte >= 0x80
    return value
  end
  assert(size() == 0, "a stripped function has no source name")
  size() -- first line
  size() -- last line
  at = at + 3 -- parameters, vararg flag, frame size
  local code = {}
  for pc = 1, size() do code[pc], at = string.unpack("I4", dump, at) end
  return code
end

local function name_of(instruction) return bytecode.names[(instruction & 0x7f) + 1] end

local function occurs(name, code, first, last)
  for pc = first, last do
    if name_of(code[pc]) == name then return true end
  end
  return false
end

function bytecode.function_has(f, name)
  local code = instructions(f)
  return occurs(name, code, 1, #code)
end

-- Looks only at the body of the last numeric loop to end, without that loop's own instructions.
function bytecode.loop_has(f, name)
  local code = instructions(f)
  for pc = #code, 1, -1 do
    if name_of(code[pc]) == "FORLOOP" then
      return occurs(name, code, pc + 1 - (code[pc] >> 15), pc - 1)
    end
  end
end

return bytecode
