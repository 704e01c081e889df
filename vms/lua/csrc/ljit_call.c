/* The calls that compiled code makes through the runtime, with its frames written back. */

#include "ldebug.h"
#include "ldo.h"
#include "lvm.h"

/* Ends a direct call that has returned a negative code. Returns the number of results, or LUAJ_YIELDED. */
ptrdiff_t luaJ_finishcall(lua_State *L, CallInfo *ci, ptrdiff_t code, JitFrame frame) {
  if (code == LUAJ_YIELDED) return luaJ_suspend(L, ci, frame);
  ci->callstatus |= CIST_FRESH;
  luaJ_interpretrest(L, code);
  return L->top.p - ci->func.p;
}

/* Starts the frame of a C function, as 'luaD_precall' does when no hook is set. The stack may move. */
CallInfo *luaJ_pushcframe(lua_State *L, StkId func, int nresults) {
  checkstackGCp(L, LUA_MINSTACK, func);
  return luaJ_startcframe(L, l_likely(L->ci->next != NULL) ? L->ci->next : luaE_extendCI(L, 1), func, nresults);
}

void luaJ_callc(lua_State *L, StkId func, int nresults, lua_CFunction f) {
  CallInfo *ci = luaJ_pushcframe(L, func, nresults);
  int n = f(L);
  /* The function may have set a hook, or changed 'nresults' to have variables closed. */
  if (l_likely(ci->nresults >= LUA_MULTRET && !L->hookmask))
    luaJ_endframe(L, ci, L->top.p - n, n);
  else
    luaD_poscall(L, ci, n);
}

static __attribute__((noinline)) void callother(lua_State *L, StkId func, int nresults) {
  CallInfo *ci = luaD_precall(L, func, nresults);
  if (ci == NULL) return;
  ci->callstatus = CIST_FRESH;
  luaV_execute(L, ci);
}

void luaJ_call(lua_State *L, StkId func, ptrdiff_t nresults) {
  const TValue *callee = s2v(func);
  if (l_unlikely(luaJ_istraced(L) || !(ttislcf(callee) || ttisCclosure(callee))))
    callother(L, func, (int)nresults);
  else if (ttislcf(callee) && fvalue(callee) == luaB_coresume)
    luaJ_callresume(L, func, (int)nresults);
  else if (ttisCclosure(callee) && clCvalue(callee)->f == luaB_auxwrap)
    luaJ_callwrapped(L, func, (int)nresults);
  else
    luaJ_callc(L, func, (int)nresults, ttislcf(callee) ? fvalue(callee) : clCvalue(callee)->f);
}

/* Returns LUAJ_START, or zero once a C function has left its results at 'func'. */
ptrdiff_t luaJ_tailcall(lua_State *L, StkId func) {
  CallInfo *ci = L->ci;
  Proto *p = ci_func(ci)->p;
  int delta = p->is_vararg ? ci->u.l.nextraargs + p->numparams + 1 : 0;
  return luaD_pretailcall(L, ci, func, cast_int(L->top.p - func), delta) < 0 ? LUAJ_START : 0;
}
