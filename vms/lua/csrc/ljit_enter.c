/*
** Passes control between the interpreter and compiled code. This is C because errors and yields
** 'longjmp' across it. That loses nothing: at every call the Lua stack and the CallInfo list are
** complete, and native frames are only a cache of them.
*/

#include <pthread.h>

#include "ldebug.h"
#include "ldo.h"
#include "lopcodes.h"
#include "lvm.h"

/*
** Lua's own 200 nested C calls must still fit below the deepest compiled frame. So compiled
** recursion gets half of what a stack has beyond a reserve, or a sixteenth of a small one.
*/
#define NATIVE_STACK_RESERVE (1 << 20)
#define NATIVE_STACK_BUDGET (4 << 20)
/* Code is entered only this far above the limit, so that it does not exit at its first call. */
#define NATIVE_STACK_MARGIN (4 << 10)
/* The interpreter runs about so many instructions in the time that an entry takes. */
#define MIN_RESUMED_RUN 12
/* If a count hook is due within so many instructions, an entry and its exit cost more than they gain. */
#define MIN_BUDGET 40
#define HOOKED_TICKS_PER_REPORT 4999

ptrdiff_t jitd_enter(CallInfo *ci, lua_State *L, const void *entry);

static void measurestack(JitThread *thread, const char *here) {
  pthread_attr_t attributes;
  size_t budget, size = NATIVE_STACK_RESERVE / 2; /* in case there is no way to ask */
  thread->top = here + NATIVE_STACK_MARGIN;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void *lowest;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    thread->top = (const char *)lowest + size;
  }
  thread->bottom = thread->top - size;
  budget = size / 16 + (size > NATIVE_STACK_RESERVE ? (size - NATIVE_STACK_RESERVE) / 2 : 0);
  thread->limit = thread->top - (budget < NATIVE_STACK_BUDGET ? budget : NATIVE_STACK_BUDGET);
}

#define hasroom(thread, here) ((thread)->limit + NATIVE_STACK_MARGIN < (here) && (here) < (thread)->top)

/* Whether code has room on this thread's stack. On a foreign stack it has none. */
static int hasnativestack(global_State *g) {
  static _Thread_local int isreported;
  JitThread *thread = &luaJ_thread;
  const char *here = __builtin_frame_address(0);
  if (thread->top == NULL) measurestack(thread, here);
  if (hasroom(thread, here)) return 1;
  /* It is an obstacle only if the stack is foreign or never had room, not if a recursion has gone deep. */
  if (!isreported && (thread->number == 0 || here < thread->bottom || here >= thread->top)) {
    isreported = 1;
    jitd_lua_stack_too_small(g->jit);
  }
  return 0;
}

/* A tick has told the agent that this thread enters the state's code. */
static void adoptstack(global_State *g) {
  static _Atomic size_t threads;
  JitThread *thread = &luaJ_thread;
  if (thread->number == 0) thread->number = ++threads;
  g->jitthread = thread->number;
  g->jitstacklimit = thread->limit;
}

/* Whether code can be entered here with no tick, since the last one to enter it was on this stack. */
int luaJ_isknownstack(const global_State *g) {
  const JitThread *thread = &luaJ_thread;
  return g->jitthread == thread->number && hasroom(thread, (const char *)__builtin_frame_address(0));
}

/* Finishes what compiled code leaves out when it returns one of its negative codes. */
static int finishexit(lua_State *L, int code) {
  CallInfo *ci = L->ci;
  if (code == LUAJ_YIELDED) luaD_throw(L, LUA_YIELD);
  if (code == LUAJ_NOMEMORY) luaM_error(L);
  if (code < LUAJ_NOMEMORY) return luaJ_finishinlinedpcall(L, code - LUAJ_INPCALL), LUAJ_RESUME;
  if (code == LUAJ_START) {
    Proto *p = ci_func(ci)->p;
    ci->u.l.savedpc = p->code;
    ci->top.p = ci->func.p + 1 + p->maxstacksize;
    if (!p->is_vararg) L->top.p = ci->top.p;
  }
  return code;
}

/* Whether the interpreter or a C function can make a call as compiled code would, with no tick. */
static int cancalldirectly(lua_State *L, CallInfo *ci) {
  return ci_func(ci)->p->jitentry != (const void *)luaJ_uncompiled && !(ci->callstatus & CIST_PROFILE) &&
         luaJ_isknownstack(G(L));
}

/* A new coroutine has hardly any stack, so the code would exit at once if it were given no more. */
l_sinline ptrdiff_t enter(lua_State *L, CallInfo *ci, const void *entry) {
  const Proto *p = ci_func(ci)->p;
  if (l_unlikely((ci->next == NULL && p->jitframes > 0) || L->stack_last.p - ci->func.p < p->jitslots))
    luaJ_reservestack(L, p->jitslots, p->jitframes);
  ci->callstatus |= CIST_COMPILED;
  return jitd_enter(ci, L, entry);
}

/* Ends a frame whose compiled code has returned 'n' results. */
void luaJ_finishreturn(lua_State *L, CallInfo *ci, int n) {
  int wanted = ci->nresults == LUA_MULTRET ? n : ci->nresults;
  for (; n < wanted; n++) setnilvalue(s2v(ci->func.p + n));
  L->top.p = ci->func.p + wanted;
  L->ci = ci->previous;
  if (l_unlikely(L->hookmask) && isLua(L->ci)) L->oldpc = pcRel(L->ci->u.l.savedpc, ci_func(L->ci)->p);
}

/* Reports a sample of the ticks that a hook keeps from the JIT. A prime period avoids aliasing. */
static void counthooked(lua_State *L) {
  static _Thread_local int ticks;
  if (++ticks < HOOKED_TICKS_PER_REPORT) return;
  jitd_lua_hooked(G(L)->jit, L, ticks);
  ticks = 0;
}

/* Whether the thread's hook lets code run now. Metered code tests 'hookcount' even with no hook set. */
static int hasbudget(lua_State *L) {
  if (L->hookmask) return !luaJ_istraced(L) && G(L)->jitmeters && L->hookcount > MIN_BUDGET;
  if (l_unlikely(G(L)->jitmeters) && L->hookcount <= MIN_BUDGET) {
    volatile lua_State *shared = L; /* shared with a signal handler, which may set a hook just now */
    shared->hookcount = INT_MAX;
    if (shared->hookmask) shared->hookcount = shared->basehookcount;
  }
  return 1;
}

static void notehook(lua_State *L) {
  if (luaJ_istraced(L) || L->basehookcount <= MIN_BUDGET)
    counthooked(L);
  else if (!G(L)->jitmeters) {
    G(L)->jitmeters = 1;
    jitd_lua_count_hook_set(G(L)->jit);
  }
}

/* Enters compiled code at 'pc', if there is some and it may run. A negative 'pc' is no entry. */
static int tick(lua_State *L, CallInfo *ci, int pc) {
  global_State *g = G(L);
  const void *entry = ci_func(ci)->p->jitentry;
  int n;
  ci_func(ci)->p->jitcountdown = g->jit != NULL ? 0 : INT_MAX;
  if (L->hookmask) notehook(L);
  /* After a hook has yielded, the interpreter has to pass its instruction without calling it again. */
  if (L->hookmask && (ci->callstatus & CIST_HOOKYIELD)) return LUAJ_INTERPRET;
  if (g->jit == NULL || pc < 0 || !hasbudget(L)) return LUAJ_INTERPRET;
  if (pc != 0 || !cancalldirectly(L, ci)) {
    if (!hasnativestack(g) || (entry = jitd_lua_tick(g->jit, L, pc)) == NULL) return LUAJ_INTERPRET;
    adoptstack(g);
    luaJ_reservestack(L, ci_func(ci)->p->jitslots, ci_func(ci)->p->jitframes);
  } else
    jitd_lua_called(g->jit);
  if ((n = (int)enter(L, ci, entry)) < 0) return finishexit(L, n);
  luaJ_finishreturn(L, ci, n);
  return LUAJ_RETURNED;
}

/*
** Whether to enter code where a coroutine that has no suspended frames is resumed. That takes a call with
** no open results, and does not pay just before a return, or before a back edge, which is an entry already.
*/
static int isworthresuming(const Instruction *pc) {
  const Instruction *end = pc + MIN_RESUMED_RUN;
  if (GET_OPCODE(pc[-1]) != OP_CALL || GETARG_C(pc[-1]) == 0) return 0;
  for (; pc < end; pc++) switch (GET_OPCODE(*pc)) {
      case OP_RETURN: case OP_RETURN0: case OP_RETURN1: case OP_FORLOOP: case OP_TFORLOOP: return 0;
      case OP_JMP: if (GETARG_sJ(*pc) < 0) return 0;
      default: break;
    }
  return 1;
}

/* The tick at a call. It is also reached when a coroutine is resumed in the middle of a function. */
int luaJ_start(lua_State *L, CallInfo *ci) {
  const Instruction *pc = ci->u.l.savedpc, *code = ci_func(ci)->p->code;
  int outcome;
  if (L->hookmask && pc == code && !(ci->callstatus & CIST_HOOKYIELD)) L->oldpc = 0;
  outcome = tick(L, ci, pc == code || isworthresuming(pc) ? cast_int(pc - code) : -1);
  if (outcome == LUAJ_INTERPRET) ci->u.l.savedpc = pc; /* the profiler resets it */
  return outcome;
}

int luaJ_loop(lua_State *L, CallInfo *ci, const Instruction *pc) {
  return tick(L, ci, cast_int(pc - ci_func(ci)->p->code));
}

/*
** Profiles the instruction at 'pc', and returns whether debug hooks are to skip it. They are if none
** is set, or if a side exit has left the frame where the interpreter would not have stopped for them.
*/
int luaJ_profile(lua_State *L, CallInfo *ci, const Instruction *pc) {
  Proto *p = ci_func(ci)->p;
  int ishidden = ci->callstatus & CIST_HOOKYIELD;
  ci->callstatus &= ~CIST_HOOKYIELD;
  if (luaJ_istraced(L) || p->jitdata == NULL) {
    ci->callstatus &= ~CIST_PROFILE;
    return ishidden;
  }
  jitd_lua_profile(G(L)->jit, L, cast_int(pc - p->code));
  ci->u.l.savedpc = pc + 1;
  return ishidden || !L->hookmask;
}

/* After a yield, stock Lua does stop for hooks where a side exit has told a calling frame not to. */
void luaJ_unhide(lua_State *L) {
  CallInfo *ci;
  for (ci = L->ci->previous; ci != NULL; ci = ci->previous) ci->callstatus &= ~CIST_HOOKYIELD;
}

/* Goes on after compiled code has returned a negative code, until a fresh frame returns. */
void luaJ_interpretrest(lua_State *L, ptrdiff_t code) {
  /* Starting the interpreter counts as a call, which must not enter the code that just left. */
  if (finishexit(L, (int)code) == LUAJ_RESUME) ci_func(L->ci)->p->jitcountdown = 1;
  luaV_execute(L, L->ci);
}

/*
** Runs a Lua function that C has called, as 'pcall' does. Compiled code needs no interpreter. Tells
** whether that code has yielded.
*/
int luaJ_run(lua_State *L, CallInfo *ci) {
  ptrdiff_t n;
  if (!cancalldirectly(L, ci) || G(L)->jit == NULL || !hasbudget(L)) return luaV_execute(L, ci), 0;
  jitd_lua_called(G(L)->jit);
  if (L->hookmask) L->oldpc = 0;
  if ((n = enter(L, ci, ci_func(ci)->p->jitentry)) >= 0)
    luaJ_finishreturn(L, ci, (int)n);
  else if (n != LUAJ_YIELDED)
    luaJ_interpretrest(L, n);
  return n == LUAJ_YIELDED;
}

/* Runs a step of the collector for paused code, and tells whether that code can go on. */
int luaJ_collect(lua_State *L) {
  global_State *g = G(L);
  unsigned int before = g->jitsideeffects;
  if (g->jitvirtualdebt < LUAJ_MUSTPAUSE) luaE_setdebt(g, g->GCdebt + g->jitvirtualdebt);
  g->jitvirtualdebt = 0;
  g->jitpaces = luaJ_maypace(g);
  luaC_checkGC(L);
  return g->jitsideeffects == before;
}

/* Gives the current frame room for so many slots and callees. It may fail, since code checks for itself. */
void luaJ_reservestack(lua_State *L, int slots, int frames) {
  CallInfo *ci = L->ci;
  ptrdiff_t missing = L->ci->func.p + slots - L->stack_last.p;
  ptrdiff_t size = stacksize(L) + (missing > stacksize(L) ? missing : stacksize(L));
  while (frames > 0 && (ci = ci->next) != NULL) frames--;
  luaJ_withoutcollecting(G(L), while (frames-- > 0 && luaE_extendCI(L, 0) != NULL) {});
  if (missing > 0 && size <= LUAI_MAXSTACK) luaD_reallocstack(L, (int)size, 0);
}
