-- For each opcode, the body of a loop over `i`; main.lua declares the other names. An opcode that
-- starts or ends a function is in a `callee`, which the body calls.

-- Fills the constant table past what LOADK can index.
local function many_constants()
  local constants = {}
  for index = 1, 1 << 17 do constants[index] = index .. ".5" end
  return "if never then return {" .. table.concat(constants, ",") .. "} end"
end

local function count_if(condition)
  return { "x = i % 7 if " .. condition .. " then sum = sum + i else sum = sum - 1 end" }
end

local function add(expression) return { "sum = sum + (" .. expression .. ")" } end

local each_pair = { "for key, value in ipairs(list) do sum = sum + key * value end" }
local inner_loop = { "for j = 1, i % 4 do sum = sum + j end" }

return {
  MOVE = { "x = i sum = sum + x" },
  LOADI = { "x = 12 sum = sum + x" },
  LOADF = { "x = 12.0 sum = sum + x" },
  LOADK = { "x = 0.25 sum = sum + x" },
  LOADKX = { "x = 0.25 sum = sum + x", prologue = many_constants },
  LOADFALSE = { "x = false sum = sum + (x and 1 or 2)" },
  LFALSESKIP = { "x = i % 3 == 0 sum = sum + (x and 1 or 2)" },
  LOADTRUE = { "x = true sum = sum + (x and 1 or 2)" },
  LOADNIL = { "local a, b sum = sum + (a or b or i)" },
  GETUPVAL = { "up = up + 1 sum = sum + up" },
  SETUPVAL = { "up = i" },
  GETTABUP = add "global",
  GETTABLE = add "list[i % 4 + 1]",
  GETI = add "list[3]",
  GETFIELD = add "record.field",
  SETTABUP = { "global = i" },
  SETTABLE = { "list[i % 4 + 1] = i" },
  SETI = { "list[2] = i" },
  SETFIELD = { "record.field = i" },
  NEWTABLE = { "record = { field = record.field + i }" },
  SELF = add "object:get()",
  ADDI = add "i + 1",
  ADDK = add "i + 1000",
  SUBK = add "i - 1000",
  MULK = add "i * 3",
  MODK = add "i % 7",
  POWK = add "i ^ 1.5",
  DIVK = add "i / 4",
  IDIVK = add "i // 7",
  BANDK = add "i & 12",
  BORK = add "i | 12",
  BXORK = add "i ~ 12",
  SHRI = add "i >> 2",
  SHLI = add "3 << i % 70",
  ADD = add "i + three",
  SUB = add "i - three",
  MUL = add "i * three",
  MOD = add "i % three",
  POW = add "i ^ three",
  DIV = add "i / three",
  IDIV = add "i // three",
  BAND = add "i & three",
  BOR = add "i | three",
  BXOR = add "i ~ three",
  SHL = add "i << three",
  SHR = add "i >> three",
  MMBIN = add "object + i",
  MMBINI = add "object + 1",
  MMBINK = add "object + 0.5",
  UNM = add "-i",
  BNOT = add "~i",
  NOT = { "x = not x sum = sum + (x and i or 1)" },
  LEN = add "#list",
  CONCAT = { "x = 'n' .. i sum = sum + #x" },
  CLOSE = { "local own = i sum = sum + (function() return own end)()" },
  TBC = { "local resource <close> = object sum = sum + resource.value" },
  JMP = { "x = 0 while x < 3 do x = x + 1 sum = sum + x end" },
  EQ = count_if "x == three",
  LT = count_if "x < three",
  LE = count_if "x <= three",
  EQK = count_if "x * 1000 == 2000",
  EQI = count_if "x == 2",
  LTI = count_if "x < 2",
  LEI = count_if "x <= 2",
  GTI = count_if "x > 2",
  GEI = count_if "x >= 2",
  TEST = count_if "list[x]",
  TESTSET = { "local item = list[i % 7] x = item or three sum = sum + x" },
  CALL = add "math.abs(100 - i) + select('#', i)",
  TAILCALL = {
    "sum = sum + callee(callee, i % 5)",
    callee = "function(self, k) if k == 0 then return 1 end return self(self, k - 1) end",
  },
  RETURN = { "local a, b = callee(i) sum = sum + a * b", callee = "function(k) return k, 2 end" },
  RETURN0 = { "callee(i)", callee = "function(k) up = up + k end" },
  RETURN1 = { "sum = sum + callee(i)", callee = "function(k) return k + 1 end" },
  FORLOOP = inner_loop,
  FORPREP = inner_loop,
  TFORPREP = each_pair,
  TFORCALL = { "for _, value in pairs(record) do sum = sum + value end" },
  TFORLOOP = each_pair,
  SETLIST = { "list = { i, list[1], 3 }" },
  CLOSURE = { "sum = sum + (function(k) return k + 1 end)(i)" },
  VARARG = {
    "sum = sum + callee(i, 2, 3)",
    callee = "function(...) local a, b = ... return a * b + select('#', ...) end",
  },
  VARARGPREP = { "sum = sum + callee(i, 2, 3)", callee = "function(k, ...) return k end" },
  EXTRAARG = { "x = 'far' sum = sum + #x + #{ i }", prologue = many_constants },
}
