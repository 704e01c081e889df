/*
** The interface between Lua and the JIT. lua.patch calls the luaJ_* hooks, which do what is cheap or
** may raise an error, and report the rest to the jitd_lua_* functions of src/hooks/.
**
** src/abi/ mirrors the constants and structures that Rust needs, and the build checks each of them.
*/

#ifndef ljit_h
#define ljit_h

#include "ldo.h"
#include "ljit_alloc.h"
#include "ljit_pace.h"
#include "ljit_stamp.h"
#include "ljit_text.h"
#include "ljit_trail.h"

/*
** Compiled code returns the number of results, which lie from its frame's 'func' on (one nil if
** there are none), or one of the negative codes. 'luaJ_start' and 'luaJ_loop' return any code.
*/
#define LUAJ_INTERPRET 1   /* no compiled code ran */
#define LUAJ_RETURNED 0    /* compiled code ran until the frame returned */
#define LUAJ_START (-1)    /* 'L->ci' is a call that the interpreter must start */
#define LUAJ_RESUME (-2)   /* a side exit: the interpreter goes on in 'L->ci' */
#define LUAJ_NOMEMORY (-3) /* a side exit had no memory for an inlined function's frame */
#define LUAJ_INPCALL (-2)  /* added to those two if the exit was inside an inlined 'pcall' */
#define LUAJ_YIELDED (-6)  /* the coroutine has yielded: see ljit_coroutine.c */
#define LUAJ_NOTSUSPENDED (-7) /* from 'jitd_lua_resume_frame': no frame waits on that call */

/* What a leaf routine returns when it has changed nothing, and the general case must run. */
#define LUAJ_FAILED (-1)

/* Bits of 'callstatus'. Lua itself uses the last two of them for C frames only. */
#define CIST_PROFILE (1 << 14) /* the frame stops before each instruction, to be profiled */
#define CIST_RESUMED (1 << 15) /* it has exited at its first instruction, which is no new call */
#define CIST_FINISH CIST_OAH   /* an inlined metamethod, whose return must run 'luaV_finishOp' */
#define CIST_COMPILED (1 << CIST_RECST) /* for samples: compiled code was the last to run the frame */

/* A protected call or a resume that is under way. Each lies on the native stack. */
typedef struct JitScope {
  lua_State *state;
  const struct JitScope *outer;
} JitScope;

/* What src/inspector.rs reads to find the frames of one of the process's threads. */
typedef struct JitThread {
  const JitScope *volatile scope;
  volatile int collections; /* how many are under way */
  int isknown;              /* the agent has been told of it */
  size_t number;            /* zero until it enters compiled code, and then unique in the process */
  const char *top, *bottom; /* of its stack, or null until it ticks */
  const char *limit;        /* compiled code makes no call below this */
} JitThread;

/* The agent's 'NativeFrame': that of the compiled code which has called a routine. */
typedef struct JitFrame {
  void *returnaddress, *framepointer;
} JitFrame;

LUAI_FUNC _Thread_local JitThread luaJ_thread;

#define luaJ_enterscope(L, name) \
  JitThread *const name##thread = &luaJ_thread; \
  const JitScope name = {L, name##thread->scope}; \
  if (l_unlikely(!name##thread->isknown)) name##thread->isknown = 1, jitd_lua_new_thread(name##thread); \
  name##thread->scope = &name

#define luaJ_leavescope(name) (name##thread->scope = name.outer)

/* In 'marked': the JIT must hear when the object is freed. */
#define LUAJ_TRACKED (1 << 7)

/* In a string's 'marked', where other objects note a finalizer: it has been a watched key of some table. */
#define LUAJ_WATCHEDKEY (1 << FINALIZEDBIT)

/* In a table's 'flags': code may depend on its metatable or on some of its keys. */
#define LUAJ_WATCHED (1 << 6)

/* An upvalue's 'watch'. Only one that was never assigned to can become a constant of compiled code. */
enum { LUAJ_UNWRITTEN, LUAJ_CONSTANT, LUAJ_WRITTEN };

/* The collector leaves so many free CallInfos, for inlined frames. */
#define LUAJ_SPARECI 12

/* A 'jitvirtualdebt' above any credit that the collector gives, which makes code pause at once. */
#define LUAJ_MUSTPAUSE (MAX_LMEM / 2)

/* The indices of 'jitnames', after the name of each type. These strings are never collected. */
enum {
  LUAJ_EMPTY = LUA_NUMTYPES, LUAJ_INTEGER, LUAJ_FLOAT, LUAJ_METATABLE, LUAJ_PAIRS, LUAJ_TOSTRING,
  LUAJ_NUMNAMES
};

/* Runs a statement whose allocations fail rather than start an emergency collection. */
#define luaJ_withoutcollecting(g, statement) \
  { lu_byte stopped = (g)->gcstopem; (g)->gcstopem = 1; statement; (g)->gcstopem = stopped; }

/* Compiled code puts a small table's parts in the table's own block. */
#define luaJ_isinside(t, part) ((size_t)((const char *)(part) - (const char *)((t) + 1)) < (t)->inside)

/* The main thread's stack is left alone up to this size, since moving it stops compiled code. */
#define LUAJ_KEPTSTACK 4096

/* Counts a call or a back edge, and tells whether the function is warm. */
#define luaJ_countdown(p) l_unlikely(--(p)->jitcountdown < 0)

/* Whether a hook is set that only the interpreter can serve. */
#define luaJ_istraced(L) ((L)->hookmask & ~LUA_MASKCOUNT)

/* A coroutine is resumed. This flag on its base frame means that 'luaJ_unhide' has work to do. */
#define luaJ_resuming(L) (l_unlikely((L)->base_ci.callstatus & CIST_HOOKYIELD) ? luaJ_unhide(L) : (void)0)

/* Notes a change, such as a finalizer's run or a moved stack, after which paused code must exit. */
#define luaJ_sideeffect(g) ((void)(g)->jitsideeffects++)

#define luaJ_iswatched(t) l_unlikely((t)->flags & LUAJ_WATCHED)
#define luaJ_istracked(o) l_unlikely((o)->marked & LUAJ_TRACKED)

#define luaJ_willfree(g, o) (luaJ_istracked(o) ? jitd_lua_freed((g)->jit, o) : (void)0)

/* Saves the pc before a store, so that the log can name the line that invalidates code. */
#define luaJ_savepcfor(t) (luaJ_iswatched(hvalue(t)) ? (void)savepc(L) : (void)0)

/* These come before each write that may change what compiled code takes for a constant. */
#define luaJ_willsetslot(L, t, slot, v) \
  (luaJ_iswatched(t) ? luaJ_slotchanges(G(L), L, t, slot, v) : (void)0)

#define luaJ_willsetkey(L, t, key) \
  (luaJ_iswatched(t) && ttisshrstring(key) ? luaJ_keychanges(G(L), L, t, tsvalue(key)) : (void)0)

#define luaJ_willclear(g, t, n) \
  (luaJ_sideeffect(g), luaJ_iswatched(t) ? luaJ_slotchanges(g, NULL, t, gval(n), &(g)->nilvalue) : (void)0)

#define luaJ_willsetupval(L, uv) \
  (l_unlikely((uv)->watch != LUAJ_WRITTEN) ? luaJ_upvalchanges(L, uv) : (void)0)

/* In the parser: names the function that has just been parsed. */
#define luaJ_namelast(L, fs, name, isassigned) \
  { Proto *last = (fs)->f->p[(fs)->np - 1]; last->jitname = (name); last->jitisassigned = (isassigned); \
    luaC_objbarrier(L, last, last->jitname); }

/* In the lexer: keeps the name in 'name =' or in '["name"] =' for the token that follows. */
#define luaJ_passtoken(ls) \
  { int token = (ls)->t.token; \
    if (token == TK_NAME || token == TK_STRING) (ls)->jittarget = (ls)->t.seminfo.ts, (ls)->jitiskey = token == TK_STRING; \
    else if (token != '=' && !(token == ']' && (ls)->jitiskey)) (ls)->jittarget = NULL, (ls)->jitiskey = 0; }

#define luaJ_countclosure(L, p) \
  (l_unlikely((p)->nclosures < 2) && ++(p)->nclosures == 2 ? jitd_lua_second_closure(G(L)->jit, p) : (void)0)

/* A fast path for 'lua_insert', which each 'pcall' and 'coroutine.resume' does. */
static inline void luaJ_rotatebyone(lua_State *L, StkId first, StkId last) {
  TValue moved;
  setobj(L, &moved, s2v(last));
  for (; last > first; last--) setobjs2s(L, last, last - 1);
  setobj2s(L, first, &moved);
}

/* Skips the used nodes that the next insertion would skip. */
static inline int luaJ_hasfreenode(Table *t) {
  for (; t->lastfree != NULL && t->lastfree > t->node; t->lastfree--)
    if (keyisnil(t->lastfree - 1)) return 1;
  return 0;
}

static inline CallInfo *luaJ_startcframe(lua_State *L, CallInfo *ci, StkId func, int nresults) {
  ci->func.p = func;
  ci->top.p = L->top.p + LUA_MINSTACK;
  ci->nresults = nresults;
  ci->callstatus = CIST_C;
  return L->ci = ci;
}

/* Puts 'n' values at 'to', as many of them as are 'wanted', and returns their end. */
static inline StkId luaJ_adjustvalues(lua_State *L, StkId to, StkId from, int n, int wanted) {
  StkId end;
  if (wanted == 0) return to;
  for (end = to + (wanted == LUA_MULTRET ? n : wanted); to < end; to++, from++, n--) {
    if (n > 0) {
      setobjs2s(L, to, from);
    } else
      setnilvalue(s2v(to));
  }
  return end;
}

/* Ends a frame with 'n' values, when no hook and no variable to close is due. */
static inline void luaJ_endframe(lua_State *L, CallInfo *ci, StkId first, int n) {
  L->top.p = luaJ_adjustvalues(L, ci->func.p, first, n, ci->nresults);
  L->ci = ci->previous;
}

/* ljit_coroutine.c */
LUAI_FUNC void luaJ_dropframes(lua_State *L);
LUAI_FUNC ptrdiff_t luaJ_suspend(lua_State *L, CallInfo *callee, JitFrame frame);
LUAI_FUNC int luaJ_canresume(lua_State *L);
LUAI_FUNC int luaJ_resume(lua_State *L, int n);
LUAI_FUNC void luaJ_callresume(lua_State *L, StkId func, int nresults);
LUAI_FUNC void luaJ_callwrapped(lua_State *L, StkId func, int nresults);

/* ljit_pcall.c */
LUAI_FUNC void luaJ_finishinlinedpcall(lua_State *L, int code);

/* ljit_call.c */
LUAI_FUNC CallInfo *luaJ_pushcframe(lua_State *L, StkId func, int nresults);
LUAI_FUNC void luaJ_callc(lua_State *L, StkId func, int nresults, lua_CFunction f);
void luaJ_call(lua_State *L, StkId func, ptrdiff_t nresults);

/* ljit_enter.c */
LUAI_FUNC int luaJ_isknownstack(const global_State *g);
LUAI_FUNC void luaJ_finishreturn(lua_State *L, CallInfo *ci, int n);
LUAI_FUNC void luaJ_interpretrest(lua_State *L, ptrdiff_t code);
void luaJ_reservestack(lua_State *L, int slots, int frames);
LUAI_FUNC void luaJ_unhide(lua_State *L);
LUAI_FUNC int luaJ_run(lua_State *L, CallInfo *ci);
LUAI_FUNC int luaJ_start(lua_State *L, CallInfo *ci);
LUAI_FUNC int luaJ_loop(lua_State *L, CallInfo *ci, const Instruction *pc);
LUAI_FUNC int luaJ_profile(lua_State *L, CallInfo *ci, const Instruction *pc);

/* ljit_state.c */
ptrdiff_t luaJ_uncompiled(void);
lua_State *luaJ_newauxstate(lua_Alloc stock);
void *luaJ_resizebox(lua_State *L, void *old, size_t oldsize, size_t size);
void luaJ_willexit(lua_State *L);
void luaJ_closebeforeexit(lua_State *L);
LUAI_FUNC lua_State *luaJ_newbarestate(void);
LUAI_FUNC void luaJ_initstate(global_State *g);
LUAI_FUNC void luaJ_attach(global_State *g);
LUAI_FUNC void luaJ_closestate(global_State *g);
LUAI_FUNC void luaJ_initproto(global_State *g, Proto *p);

/* ljit_watch.c. The writer 'L' is null for the collector. */
LUAI_FUNC void luaJ_keychanges(global_State *g, lua_State *L, Table *t, TString *key);
LUAI_FUNC void luaJ_slotchanges(global_State *g, lua_State *L, Table *t, const TValue *slot, const TValue *v);
LUAI_FUNC void luaJ_upvalchanges(lua_State *L, UpVal *uv);
LUAI_FUNC void luaJ_willsetmetatable(lua_State *L, const TValue *o, Table *mt);
LUAI_FUNC void luaJ_willsetlocal(lua_State *L, CallInfo *ci, StkId local);
ptrdiff_t luaJ_iswatchedkey(lua_State *L, Table *t, TString *key);

/* ljit_table.c */
LUAI_FUNC TValue *luaJ_resizearray(lua_State *L, Table *t, unsigned int oldsize, unsigned int size);
LUAI_FUNC Table *luaJ_newsmalltable(lua_State *L, int nelements, int nnodes);
LUAI_FUNC int luaJ_growarray(lua_State *L, Table *t, const TValue *key);
LUAI_FUNC int luaJ_trygrowarray(lua_State *L, Table *t, const TValue *key);
LUAI_FUNC int luaJ_addname(lua_State *L, Table *t, TString *key, const TValue *v);

/* ljit_string.c. These fail as leaf routines do. */
#define LUAJ_MAXNUMERAL 44 /* room for any number, as lobject.c counts it */
LUAI_FUNC void luaJ_initstrings(lua_State *L);
LUAI_FUNC TString *luaJ_intern(lua_State *L, const char *text, size_t length);
LUAI_FUNC size_t luaJ_quicknumeral(const TValue *number, char *buffer);
TString *luaJ_repeat(lua_State *L, TString *s, lua_Integer n);
TString *luaJ_joinelements(lua_State *L, Table *t, TString *separator, lua_Integer first, lua_Integer last);

/* ljit_leaf.c, ljit_module.c, ljit_objects.c and ljit_sequence.c have one each. */
LUAI_FUNC ptrdiff_t luaJ_set(lua_State *L, Table *t, TValue key, TValue v);
LUAMOD_API int luaopen_jitd(lua_State *L);
LUAI_FUNC void luaJ_stopallocating(global_State *g);
ptrdiff_t luaJ_next(lua_State *L, Table *t, TValue key, StkId entry);

/* What lua.patch brings out of Lua's own files. */
LUAI_FUNC int luaB_auxwrap(lua_State *L);
LUAI_FUNC int luaB_coresume(lua_State *L);
LUAI_FUNC int luaB_endresume(lua_State *L, lua_State *co, int status, int iswrapped);
LUAI_FUNC int luaB_finishpcall(lua_State *L, int status, lua_KContext extra);
LUAI_FUNC int luaB_ipairsaux(lua_State *L);
LUAI_FUNC int luaB_next(lua_State *L);
extern const Node *const luaJ_dummynode;
LUAI_FUNC int luaD_callorsuspend(lua_State *L, StkId func, int nresults);
LUAI_FUNC int luaD_endresume(lua_State *L, int status, int *nresults);
LUAI_FUNC CallInfo *luaD_findpcall(lua_State *L);
LUAI_FUNC void luaD_finishCcall(lua_State *L, CallInfo *ci);
LUAI_FUNC void luaD_unroll(lua_State *L, void *unused);
LUAI_FUNC int luaV_forprep(lua_State *L, StkId ra);

/* src/hooks/attach.rs */
void jitd_lua_attach(global_State *g);
void jitd_lua_close(void *jit);
void jitd_lua_new_thread(JitThread *thread);

/* src/hooks/coroutines.rs */
void jitd_lua_save_frame(void *jit, void **frames, CallInfo *callee, JitFrame frame);
ptrdiff_t jitd_lua_resume_frame(void *jit, void **frames, CallInfo *callee, lua_State *L, ptrdiff_t result);
void jitd_lua_drop_frames(void *jit, void **frames);

/* src/hooks/strings.rs. A match is given by offsets in its subject. */
#define LUAJ_POSITION SIZE_MAX /* the end of a capture that is a position */
typedef struct JitMatch {
  size_t start, end, count;
  size_t captures[9][2];
} JitMatch;

ptrdiff_t jitd_lua_search(void *jit, TString *pattern, TString *subject, JitMatch *found, size_t lastend, _Bool isanchored);
TString *jitd_lua_format(void *jit, lua_State *L, TString *format, StkId first, size_t n);
void jitd_lua_marked(void *jit);
size_t jitd_lua_float_numeral(lua_Number number, char *buffer);

/* src/hooks/events.rs. 'jit' is null in a state with no JIT. */
const void *jitd_lua_tick(void *jit, lua_State *L, int pc); /* gives the code to enter, or null */
void jitd_lua_called(void *jit);                            /* code was entered with no tick */
void jitd_lua_profile(void *jit, lua_State *L, int pc);     /* a profiled frame is about to run 'pc' */
void jitd_lua_hooked(void *jit, lua_State *L, int ticks);   /* a debug hook has kept code interpreted */
void jitd_lua_stack_too_small(void *jit);                   /* and so has the native stack */
void jitd_lua_exiting(void *jit);                           /* 'os.exit' may not close the state */
void jitd_lua_freed(void *jit, GCObject *o);                /* a tracked object is about to be freed */
int jitd_lua_is_watched(void *jit, const Table *t, const TString *key);
/* Each of these invalidates an assumption. */
void jitd_lua_changed(void *jit, lua_State *writer, const void *subject, const TString *key);
void jitd_lua_count_hook_set(void *jit);
void jitd_lua_second_closure(void *jit, Proto *p);
void jitd_lua_debug_write(void *jit, Proto *p);
void jitd_lua_stopped_allocating(void *jit);

/* src/hooks/module.rs. The functions that read an entry return zero past the end of their list. */
typedef struct JitEntry {
  const char *name;
  size_t namelength;
  int type;
  lua_Integer number; /* or the length of the text */
  char text[4096];
} JitEntry;

int jitd_lua_stat(void *jit, int index, JitEntry *entry);
int jitd_lua_option(void *jit, int index, JitEntry *entry);
int jitd_lua_obstacle(void *jit, int index, JitEntry *entry);
void jitd_lua_enable(void *jit, Proto *p, int isenabled);

#endif
