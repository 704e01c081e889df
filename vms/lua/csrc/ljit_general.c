/*
** The general case of each instruction, for compiled code that has written back its frames.
** These may raise errors, yield and run Lua code, exactly as the interpreter would.
*/

#include "ldebug.h"
#include "ldo.h"
#include "lfunc.h"
#include "lopcodes.h"
#include "ltable.h"
#include "lvm.h"

#define R(n) s2v(base + (n))

static void get(lua_State *L, const TValue *t, TValue *key, StkId result) {
  const TValue *slot;
  if (luaV_fastget(L, t, key, slot, luaH_get)) {
    setobj2s(L, result, slot);
  } else
    luaV_finishget(L, t, key, result, slot);
}

static void set(lua_State *L, const TValue *t, TValue *key, TValue *v) {
  const TValue *slot;
  if (luaV_fastget(L, t, key, slot, luaH_get)) {
    luaV_finishfastset(L, t, slot, v);
  } else
    luaV_finishset(L, t, key, v, slot);
}

/* Does arithmetic. A metamethod belongs to the next instruction, where errors and yields must point. */
static void operate(lua_State *L, CallInfo *ci, StkId ra, int op, const TValue *a, const TValue *b) {
  StkId base = ci->func.p + 1;
  Instruction i;
  TValue *first;
  TMS event;
  if (luaO_rawarith(L, op, a, b, s2v(ra))) return;
  i = *ci->u.l.savedpc++;
  if (L->hookcount > 1) L->hookcount--; /* it counts for a hook, and the block has allowed for that */
  first = R(GETARG_A(i));
  event = (TMS)GETARG_C(i);
  if (GET_OPCODE(i) == OP_MMBIN)
    luaT_trybinTM(L, first, R(GETARG_B(i)), ra, event);
  else if (GET_OPCODE(i) == OP_MMBINI)
    luaT_trybiniTM(L, first, GETARG_sB(i), GETARG_k(i), ra, event);
  else
    luaT_trybinassocTM(L, first, ci_func(ci)->p->k + GETARG_B(i), GETARG_k(i), ra, event);
}

static int compareimmediate(lua_State *L, Instruction i, const TValue *v, int flip, TMS event) {
  TValue immediate;
  const TValue *left = flip ? &immediate : v, *right = flip ? v : &immediate;
  if (GETARG_C(i)) {
    setfltvalue(&immediate, cast_num(GETARG_sB(i)));
  } else
    setivalue(&immediate, GETARG_sB(i));
  return event == TM_LT ? luaV_lessthan(L, left, right) : luaV_lessequal(L, left, right);
}

static void setlist(lua_State *L, CallInfo *ci, Instruction i, StkId ra, int n) {
  Table *t = hvalue(s2v(ra));
  unsigned int before = GETARG_C(i);
  int j;
  if (TESTARG_k(i)) before += GETARG_Ax(*ci->u.l.savedpc) * (MAXARG_C + 1);
  if (before + n > luaH_realasize(t)) luaH_resizearray(L, t, before + n);
  for (j = 1; j <= n; j++) {
    setobj2t(L, &t->array[before + j - 1], s2v(ra + j));
    luaC_barrierback(L, obj2gco(t), s2v(ra + j));
  }
}

/* Calls the closing methods that are due before a return, and keeps the results and 'top'. */
static void closeforreturn(lua_State *L, CallInfo *ci, StkId ra, int n) {
  ptrdiff_t top = savestack(L, ra + n);
  ci->u2.nres = n;
  if (L->top.p < ra + n) L->top.p = ra + n;
  luaF_close(L, ci->func.p + 1, CLOSEKTOP, 1);
  L->top.p = restorestack(L, top);
}

/*
** Runs the instruction before 'savedpc' in the current frame. Returns the outcome of a test, or
** whether a numeric loop is skipped.
*/
ptrdiff_t luaJ_execute(lua_State *L) {
  CallInfo *ci = L->ci;
  LClosure *cl = ci_func(ci);
  Instruction i = ci->u.l.savedpc[-1];
  OpCode op = GET_OPCODE(i);
  StkId base = ci->func.p + 1, ra = base + GETARG_A(i), opentop = L->top.p;
  int b = getarg(i, POS_B, SIZE_B), c = getarg(i, POS_C, SIZE_C);
  TValue *k = cl->p->k, *rkc = testbit(i, POS_k) ? k + c : R(c), number;
  L->top.p = base + cl->p->maxstacksize;
  switch (op) {
    case OP_GETTABUP: get(L, cl->upvals[b]->v.p, k + c, ra); break;
    case OP_GETTABLE: get(L, R(b), R(c), ra); break;
    case OP_GETFIELD: get(L, R(b), k + c, ra); break;
    case OP_GETI: setivalue(&number, c); get(L, R(b), &number, ra); break;
    case OP_SELF: setobjs2s(L, ra + 1, base + b); get(L, R(b), rkc, ra); break;
    case OP_SETTABUP: set(L, cl->upvals[GETARG_A(i)]->v.p, k + b, rkc); break;
    case OP_SETTABLE: set(L, s2v(ra), R(b), rkc); break;
    case OP_SETFIELD: set(L, s2v(ra), k + b, rkc); break;
    case OP_SETI: setivalue(&number, b); set(L, s2v(ra), &number, rkc); break;
    case OP_ADDI: setivalue(&number, sC2int(c)); operate(L, ci, ra, LUA_OPADD, R(b), &number); break;
    case OP_SHRI: setivalue(&number, sC2int(c)); operate(L, ci, ra, LUA_OPSHR, R(b), &number); break;
    case OP_SHLI: setivalue(&number, sC2int(c)); operate(L, ci, ra, LUA_OPSHL, &number, R(b)); break;
    /* Opcodes and the operators of the C API are in the same order. */
    case OP_ADDK ... OP_BXORK: operate(L, ci, ra, op - OP_ADDK + LUA_OPADD, R(b), k + c); break;
    case OP_ADD ... OP_SHR: operate(L, ci, ra, op - OP_ADD + LUA_OPADD, R(b), R(c)); break;
    case OP_UNM: luaO_arith(L, LUA_OPUNM, R(b), R(b), ra); break;
    case OP_BNOT: luaO_arith(L, LUA_OPBNOT, R(b), R(b), ra); break;
    case OP_LEN: luaV_objlen(L, ra, R(b)); break;
    case OP_CONCAT: L->top.p = ra + b; luaV_concat(L, b); luaC_checkGC(L); break;
    case OP_CLOSE: luaF_close(L, ra, LUA_OK, 1); break;
    case OP_TBC: luaF_newtbcupval(L, ra); break;
    case OP_TFORPREP: luaF_newtbcupval(L, ra + 3); break;
    case OP_EQ: return luaV_equalobj(L, s2v(ra), R(b));
    case OP_EQK: return luaV_rawequalobj(s2v(ra), k + b);
    case OP_EQI: setivalue(&number, sC2int(b)); return luaV_rawequalobj(s2v(ra), &number);
    case OP_LT: return luaV_lessthan(L, s2v(ra), R(b));
    case OP_LE: return luaV_lessequal(L, s2v(ra), R(b));
    case OP_LTI: return compareimmediate(L, i, s2v(ra), 0, TM_LT);
    case OP_LEI: return compareimmediate(L, i, s2v(ra), 0, TM_LE);
    case OP_GTI: return compareimmediate(L, i, s2v(ra), 1, TM_LT);
    case OP_GEI: return compareimmediate(L, i, s2v(ra), 1, TM_LE);
    case OP_FORPREP: return luaV_forprep(L, ra);
    case OP_RETURN: closeforreturn(L, ci, ra, b ? b - 1 : cast_int(opentop - ra)); break;
    case OP_SETLIST:
      if (b == 0) L->top.p = opentop;
      setlist(L, ci, i, ra, b ? b : cast_int(opentop - ra) - 1);
      break;
    default: lua_assert(0);
  }
  return 0;
}
