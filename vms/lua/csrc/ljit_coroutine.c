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

void luaJ_dropframes(lua_State *L) {
  if (L->jitsuspended != NULL) jitd_lua_drop_frames(G(L)->jit, &L->jitsuspended);
}

ptrdiff_t luaJ_suspend(lua_State *L, CallInfo *callee, JitFrame frame) {
  jitd_lua_save_frame(G(L)->jit, &L->jitsuspended, callee, frame);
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

static CallInfo *awaitedcall(lua_State *L) { return jitd_lua_awaited_call(G(L)->jit, L->jitsuspended); }

/* Hands the 'n' results of the current frame to its caller, and tells whether that is a suspended frame. */
static int returntosuspended(lua_State *L, int n) {
  CallInfo *awaited = awaitedcall(L);
  if (awaited == L->ci) return 1;
  luaJ_finishreturn(L, L->ci, n);
  if (awaited != L->ci || isLua(awaited)) return 0;
  luaD_finishCcall(L, awaited); /* a 'pcall', whose return hook may free code */
  return awaitedcall(L) == awaited;
}

/* Whether a coroutine that is being resumed can go on in its suspended frames. If not, it loses them. */
int luaJ_canresume(lua_State *L) {
  if (L->jitsuspended == NULL) return 0;
  if (awaitedcall(L) == L->ci && L->ci->nresults >= LUA_MULTRET && !luaJ_istraced(L) && luaJ_isknownstack(G(L))) return 1;
  luaJ_dropframes(L);
  return 0;
}

/*
** Has the yield give 'n' values, runs suspended frames for as long as there are any, and tells whether
** they have yielded again. If not, the interpreter must run the frames that are left.
*/
int luaJ_resume(lua_State *L, int n) {
  ptrdiff_t code = 0;
  luaJ_returnfromc(L, L->ci, n);
  do code = jitd_lua_resume_frame(L->jitsuspended, L, code);
  while (code >= 0 && returntosuspended(L, (int)code));
  if (code == LUAJ_YIELDED) return 1;
  luaJ_dropframes(L);
  if (code < 0) luaJ_interpretrest(L, code);
  return 0;
}
