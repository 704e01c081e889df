/*
** How much the heap may grow between collections. Lua's own pace holds until compiled code has made
** a collection due, and whenever the program has set a pace of its own.
*/

#ifndef ljit_pace_h
#define ljit_pace_h

#include "lgc.h"
#include "lstate.h"

/* Compiled code allocates so fast that a small heap would be collected all the time. */
#define LUAJ_LEASTGROWTH ((l_mem)512 << 10)
/* A large heap's garbage is most of the process, so past this growth it is collected sooner. */
#define LUAJ_LARGEGROWTH ((l_mem)24 << 20)
#define LUAJ_MINORSPERMAJOR 128

static inline int luaJ_ispaced(const global_State *g) {
  return g->jitpaces && g->genminormul == LUAI_GENMINORMUL &&
         getgcparam(g->genmajormul) == LUAI_GENMAJORMUL && getgcparam(g->gcpause) == LUAI_GCPAUSE;
}

/* These two adjust 'usual', which is the growth that stock Lua would allow. */
static inline l_mem luaJ_minorgrowth(const global_State *g, l_mem usual) {
  return luaJ_ispaced(g) && usual < LUAJ_LEASTGROWTH ? LUAJ_LEASTGROWTH : usual;
}

static inline l_mem luaJ_majorgrowth(const global_State *g, l_mem usual) {
  if (!luaJ_ispaced(g)) return usual;
  if (usual > LUAJ_LARGEGROWTH) return LUAJ_LARGEGROWTH + (usual - LUAJ_LARGEGROWTH) / 3;
  /* There is room for a minor collection first. */
  return usual < 3 * LUAJ_LEASTGROWTH && !g->jithasfinalizer ? 3 * LUAJ_LEASTGROWTH : usual;
}

/*
** Only a major collection finds an old object dead, and stock Lua makes one when the heap has doubled.
** At this pace, or when garbage is never allocated, that may not happen. So one is forced now and then.
*/
static inline int luaJ_ismajordue(global_State *g) {
  return luaJ_ispaced(g) && ++g->jitminors % LUAJ_MINORSPERMAJOR == 0;
}

/* Gives the debt with which a wait for the next collection starts. */
static inline l_mem luaJ_initialdebt(global_State *g, l_mem usual, l_mem (*growth)(const global_State *, l_mem)) {
  l_mem allowed = growth(g, usual);
  g->jitslack = allowed > usual ? allowed - usual : 0;
  g->jithasfinalizer = 0;
  return -allowed;
}

/* An object with a finalizer may hold a file descriptor, so it is collected at stock Lua's pace. */
static inline void luaJ_willfinalize(global_State *g) {
  if (g->jitslack > 0) luaE_setdebt(g, g->GCdebt + g->jitslack);
  g->jitslack = 0;
  g->jithasfinalizer = 1;
}

#endif
