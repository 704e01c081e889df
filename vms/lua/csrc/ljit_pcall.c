/*
** The 'pcall' and 'xpcall' of compiled code. Their frames are those of lbaselib.c:
**
**   pcall, true, function, arguments...
**   xpcall, function, handler, true, function, arguments...
*/

#include "lapi.h"
#include "ldo.h"
#include "lmem.h"
#include "lvm.h"

/* The slots of an 'xpcall' before its 'true'. */
#define XPCALL_EXTRA 2

typedef struct Body {
  CallInfo *pcall;
  CallInfo *innermost; /* the frame in which a side exit has stopped */
  int code;            /* on entry, that exit's; afterwards LUAJ_YIELDED if the body has suspended its frames */
} Body;

static int extraslots(const CallInfo *pcall) { return ttistrue(s2v(pcall->func.p + 1)) ? 0 : XPCALL_EXTRA; }

static StkId functionof(const CallInfo *pcall) { return pcall->func.p + extraslots(pcall) + 2; }

/* Sets the frame up as 'lua_pcallk' does in a coroutine, so that it can be finished after a yield. */
static void expectyield(lua_State *L, CallInfo *ci, ptrdiff_t handler) {
  ci->u.c.k = luaB_finishpcall;
  ci->u.c.ctx = extraslots(ci);
  ci->u2.funcidx = cast_int(savestack(L, functionof(ci)));
  ci->u.c.old_errfunc = L->errfunc;
  L->errfunc = handler;
  setoah(ci->callstatus, L->allowhook);
  ci->callstatus |= CIST_YPCALL;
}

/*
** Runs the body of the 'pcall' that is the current frame, and ends that frame unless the body yields.
** Stock Lua leaves a coroutine's errors to 'lua_resume', but the compiled frames below would be lost.
*/
static void protect(lua_State *L, Pfunc run, Body *body) {
  CallInfo *ci = body->pcall;
  int status, extra = extraslots(ci);
  ptrdiff_t handler = extra == 0 ? 0 : savestack(L, ci->func.p + extra);
  if (!yieldable(L)) {
    status = luaD_pcall(L, run, body, savestack(L, functionof(ci)), handler);
    adjustresults(L, LUA_MULTRET);
    luaD_poscall(L, ci, luaB_finishpcall(L, status, extra));
    return;
  }
  expectyield(L, ci, handler);
  status = luaD_rawrunprotected(L, run, body);
  if (body->code == LUAJ_YIELDED) return;
  if (status != LUA_OK) {
    if (status == LUA_YIELD || luaD_findpcall(L) != ci) luaD_throw(L, status);
    L->ci = ci;
    setcistrecst(ci, status);
  }
  luaD_finishCcall(L, ci);
}

static void callbody(lua_State *L, void *argument) {
  Body *body = argument;
  if (luaD_callorsuspend(L, functionof(body->pcall), LUA_MULTRET)) body->code = LUAJ_YIELDED;
}

static ptrdiff_t callprotected(lua_State *L, CallInfo *ci, JitFrame frame) {
  Body body = {ci, NULL, 0};
  protect(L, callbody, &body);
  return body.code == LUAJ_YIELDED ? luaJ_suspend(L, ci, frame) : 0;
}

ptrdiff_t luaJ_pcall(lua_State *L, StkId func, ptrdiff_t nresults, JitFrame frame) {
  CallInfo *ci;
  if (l_unlikely(L->top.p - func < 2 || luaJ_istraced(L))) return luaJ_call(L, func, nresults), 0;
  ci = luaJ_pushcframe(L, func, (int)nresults);
  setbtvalue(s2v(L->top.p));
  luaJ_rotatebyone(L, ci->func.p + 1, L->top.p++);
  return callprotected(L, ci, frame);
}

/* A function that is 'true' would make the frame look like that of a 'pcall'. */
ptrdiff_t luaJ_xpcall(lua_State *L, StkId func, ptrdiff_t nresults, JitFrame frame) {
  CallInfo *ci;
  if (l_unlikely(L->top.p - func < 3 || ttistrue(s2v(func + 1)) || !ttisfunction(s2v(func + 2)) || luaJ_istraced(L)))
    return luaJ_call(L, func, nresults), 0;
  ci = luaJ_pushcframe(L, func, (int)nresults);
  lua_pushboolean(L, 1);
  lua_pushvalue(L, 1);
  lua_rotate(L, XPCALL_EXTRA + 1, 2);
  return callprotected(L, ci, frame);
}

static void interpretbody(lua_State *L, void *argument) {
  Body *body = argument;
  L->ci = body->innermost;
  if (body->code == LUAJ_RESUME) body->pcall->next->callstatus |= CIST_FRESH;
  luaJ_interpretrest(L, body->code);
}

/* After a side exit inside an inlined 'pcall', interprets the rest of that. Its caller is then current. */
void luaJ_finishinlinedpcall(lua_State *L, int code) {
  Body body = {L->ci, L->ci, code};
  while (isLua(body.pcall)) body.pcall = body.pcall->previous;
  L->ci = body.pcall;
  protect(L, interpretbody, &body);
}
