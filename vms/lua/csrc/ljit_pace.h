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
/* A large heap's garbage is most of the process, so some of the speed is spent on having less. */
#define LUAJ_LARGEGROWTH ((l_mem)24 << 20)
#define LUAJ_MINORSPERMAJOR 128

static inline int luaJ_ispaced(const global_State *g) {
  return g->jitisbusy && g->genminormul == LUAI_GENMINORMUL &&
         getgcparam(g->genmajormul) == LUAI_GENMAJORMUL && getgcparam(g->gcpause) == LUAI_GCPAUSE;
}

/* What follows takes the growth that Lua would allow, as 'usual'. */
static inline l_mem luaJ_minorgrowth(const global_State *g, l_mem usual) {
  return luaJ_ispaced(g) && usual < LUAJ_LEASTGROWTH ? LUAJ_LEASTGROWTH : usual;
}

static inline l_mem luaJ_majorgrowth(const global_State *g, l_mem usual) {
  if (!luaJ_ispaced(g)) return usual;
  if (usual > LUAJ_LARGEGROWTH) return LUAJ_LARGEGROWTH + (usual - LUAJ_LARGEGROWTH) / 3;
  /* There is room for a minor collection first. */
  return usual < 3 * LUAJ_LEASTGROWTH && !g->jitfinalizes ? 3 * LUAJ_LEASTGROWTH : usual;
}

/*
** Large garbage doubles a small heap, so that Lua makes a major collection and finds an old object
** dead. At this pace, or if that garbage is elided, the heap may never grow enough.
*/
static inline int luaJ_owesmajor(global_State *g) {
  return luaJ_ispaced(g) && ++g->jitminors % LUAJ_MINORSPERMAJOR == 0;
}

/* Gives the debt with which a wait for the next collection starts. */
static inline l_mem luaJ_allow(global_State *g, l_mem usual, l_mem (*growth)(const global_State *, l_mem)) {
  l_mem allowed = growth(g, usual);
  g->jitslack = allowed > usual ? allowed - usual : 0;
  g->jitfinalizes = 0;
  return -allowed;
}

/* An object with a finalizer may hold a descriptor, which cannot wait longer than it does in Lua. */
static inline void luaJ_willfinalize(global_State *g) {
  if (g->jitslack > 0) luaE_setdebt(g, g->GCdebt + g->jitslack);
  g->jitslack = 0;
  g->jitfinalizes = 1;
}

#endif
