/*
** Switches coroutines without losing their compiled frames.
**
** When compiled code yields, each of its frames is suspended and returns LUAJ_YIELDED, down to
** 'lua_resume'. Only a frame of C or of the interpreter that lies between takes a 'longjmp'. A
** suspended frame's key is the CallInfo of its callee.
**
** The CallInfos stay complete, so the interpreter can go on in place of any suspended frame. Before
** it does, all of them are dropped, since their calls may then end unnoticed.
*/

#include "ldebug.h"
#include "ldo.h"
#include "lvm.h"

#define hasframes(L) ((L)->jitsuspended[1] != NULL || (L)->jitsuspended[0] != NULL)

void luaJ_dropframes(lua_State *L) {
  if (hasframes(L)) jitd_lua_drop_frames(G(L)->jit, L->jitsuspended);
}

ptrdiff_t luaJ_suspend(lua_State *L, CallInfo *callee, JitFrame frame) {
  jitd_lua_save_frame(G(L)->jit, L->jitsuspended, callee, frame);
  return LUAJ_YIELDED;
}

/* A call of 'coroutine.yield' by compiled code. */
ptrdiff_t luaJ_yield(lua_State *L, StkId func, ptrdiff_t nresults, JitFrame frame) {
  CallInfo *ci;
  if (l_unlikely(!yieldable(L) || luaJ_istraced(L))) return luaJ_call(L, func, nresults), 0;
  ci = luaJ_pushcframe(L, func, (int)nresults);
  ci->u.c.k = NULL;
  ci->u2.nyield = cast_int(L->top.p - ci->func.p) - 1;
  L->status = LUA_YIELD;
  return luaJ_suspend(L, ci, frame);
}

/*
** Whether a coroutine has stopped in a plain call of 'yield', from which its suspended frames may go on. Under a
** count hook they may not: a frame that a yield has crossed counts instructions that it otherwise would not.
*/
l_sinline int waitsinyield(lua_State *L) {
  const CallInfo *ci = L->ci;
  return hasframes(L) && !isLua(ci) && ci->u.c.k == NULL && ci->nresults >= LUA_MULTRET && !L->hookmask;
}

/* For 'lua_resume'. If the frames cannot go on, they are lost. */
int luaJ_canresume(lua_State *L) {
  if (waitsinyield(L) && luaJ_isknownstack(G(L))) return 1;
  luaJ_dropframes(L);
  return 0;
}

#define resumecaller(L, callee, n) jitd_lua_resume_frame(G(L)->jit, (L)->jitsuspended, callee, L, n)

/* Hands the 'n' results of the current frame to the suspended frame that waits on it, or on a 'pcall' of it. */
static ptrdiff_t returntosuspended(lua_State *L, ptrdiff_t n) {
  ptrdiff_t code = l_unlikely(L->hookmask) ? LUAJ_NOTSUSPENDED : resumecaller(L, L->ci, n);
  CallInfo *pcall = L->ci->previous;
  if (l_likely(code != LUAJ_NOTSUSPENDED)) return code;
  luaJ_finishreturn(L, L->ci, (int)n);
  if (L->hookmask || isLua(pcall) || pcall->u.c.k != luaB_finishpcall) return code;
  luaD_finishCcall(L, pcall);
  return resumecaller(L, pcall, 0);
}

/*
** Runs suspended frames, from the one that has called 'yield', for as long as there are any. Tells whether
** they have yielded again. If not, the interpreter must run the frames that are left.
*/
l_sinline int runframes(lua_State *L, CallInfo *yield) {
  ptrdiff_t code;
  for (code = resumecaller(L, yield, 0); code >= 0;) code = returntosuspended(L, code);
  if (l_likely(code == LUAJ_YIELDED)) return 1;
  luaJ_dropframes(L);
  if (code != LUAJ_NOTSUSPENDED) luaJ_interpretrest(L, code);
  return 0;
}

/* For 'lua_resume': has the yield give 'n' values, and goes on as 'runframes' does. */
int luaJ_resume(lua_State *L, int n) {
  CallInfo *yield = L->ci;
  luaJ_endframe(L, yield, L->top.p - n, n);
  return runframes(L, yield);
}

static void runcoroutine(lua_State *L, void *yield) {
  if (!runframes(L, yield)) luaD_unroll(L, NULL);
}

/*
** A call by compiled code of 'coroutine.resume', or of what 'wrap' has made, without the C API. Values go
** straight from one call's arguments to the other's results. It fails, with nothing done, unless the
** coroutine has suspended frames.
*/
l_sinline __attribute__((always_inline)) int switchto(lua_State *L, StkId func, int nresults, lua_State *co, int iswrapped) {
  StkId first = func + (iswrapped ? 1 : 2);
  CallInfo *ci = L->ci->next, *yield = co->ci;
  int status, n = cast_int(L->top.p - first);
  if (l_unlikely(co->status != LUA_YIELD || !waitsinyield(co) || getCcalls(L) >= LUAI_MAXCCALLS || ci == NULL ||
                 L->top.p + LUA_MINSTACK >= L->stack_last.p || n >= LUA_MINSTACK))
    return 0;
  luaJ_startcframe(L, ci, func, nresults);
  L->top.p = first;
  co->nCcalls = getCcalls(L) + 1;
  co->status = LUA_OK;
  luaJ_resuming(co);
  luaJ_endframe(co, yield, first, n);
  status = luaD_rawrunprotected(co, runcoroutine, yield);

  yield = co->ci;
  if (l_unlikely(status != LUA_OK || co->status != LUA_YIELD || yield->u2.nyield >= LUA_MINSTACK || L->hookmask)) {
    luaD_poscall(L, ci, luaB_endresume(L, co, status, iswrapped));
    return 1;
  }
  n = yield->u2.nyield;
  co->top.p = first = yield->func.p + 1;
  if (!iswrapped && nresults != 0) {
    setbtvalue(s2v(ci->func.p));
    L->top.p = luaJ_adjustvalues(L, ci->func.p + 1, first, n, nresults == LUA_MULTRET ? nresults : nresults - 1);
  } else
    L->top.p = luaJ_adjustvalues(L, ci->func.p, first, n, nresults);
  L->ci = ci->previous;
  return 1;
}

void luaJ_callresume(lua_State *L, StkId func, int nresults) {
  const TValue *co = s2v(func + 1);
  if (func + 1 >= L->top.p || !ttisthread(co) || !switchto(L, func, nresults, thvalue(co), 0))
    luaJ_callc(L, func, nresults, luaB_coresume);
}

void luaJ_callwrapped(lua_State *L, StkId func, int nresults) {
  const TValue *co = &clCvalue(s2v(func))->upvalue[0];
  if (!ttisthread(co) || !switchto(L, func, nresults, thvalue(co), 1)) luaJ_callc(L, func, nresults, luaB_auxwrap);
}
