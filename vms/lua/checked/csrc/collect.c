/*
** Lua's collector with another pace. A collection is always due, so the interpreter's checks and
** compiled code's pauses all arrive here, and the heap is checked before anything is collected.
**
** JITD_COLLECT names the mode that a program starts in. The pace is irregular, so that it does not
** fall in step with a loop, but it is the same in each run. The mode "paced" keeps the usual pace
** and only checks, for programs that test the pace itself.
*/

#include <stdio.h>
#include <stdlib.h>

#include "checked.h"

/* More than a program can free between two steps. */
#define ALWAYS_DUE ((l_mem)1 << 40)

static _Thread_local int ispaced;

#define luaE_setdebt(g, debt) luaE_setdebt(g, ispaced ? (debt) : ALWAYS_DUE)
#define luaC_step stockstep
#define luaC_fullgc stockfullgc
#define luaC_changemode stockchangemode
#include "lgc.c"
#undef luaC_step
#undef luaC_fullgc
#undef luaC_changemode

/* A heap of n times this size takes one chance in n squared, so that large programs end too. */
#define SMALL_HEAP ((lu_mem)64 << 10)

static const struct Mode {
  const char *name;
  int kind, hasemergencies;
} modes[] = {
    {"generational", KGC_GEN, 0},
    {"incremental", KGC_INC, 0},
    {"generational,emergency", KGC_GEN, 1},
    {"incremental,emergency", KGC_INC, 1},
    {"paced", KGC_GEN, 0},
};

typedef struct Throttle {
  lu_mem skipped, lastsize;
} Throttle;

static _Thread_local const struct Mode *mode;
static _Thread_local Tally tally;

void startcollecting(void) {
  const char *name = getenv("JITD_COLLECT");
  ispaced = name != NULL && strcmp(name, "paced") == 0;
  for (mode = modes; mode < modes + sizeof(modes) / sizeof(*modes); mode++)
    if (name == NULL || strcmp(name, mode->name) == 0) return;
  fprintf(stderr,
          "JITD_COLLECT: unknown mode \"%s\" (use \"generational\" or \"incremental\", "
          "alone or with \",emergency\", or \"paced\")\n",
          name);
  exit(EXIT_FAILURE);
}

int hasemergencies(void) { return mode->hasemergencies; }

Tally collections(void) { return tally; }

int onein(unsigned int n) {
  static _Thread_local unsigned int seed;
  return rand_r(&seed) % n == 0;
}

/* A heap that grows fast takes its chance at any size, or garbage would outrun the collector. */
static int takeschance(global_State *g, Throttle *throttle) {
  lu_mem size = gettotalbytes(g), n = size / SMALL_HEAP;
  if (++throttle->skipped < n * n && size < throttle->lastsize + throttle->lastsize / 16) return 0;
  *throttle = (Throttle){0, size};
  return 1;
}

/*
** Goes to the end of a phase, or a little way into it. It lingers before the atomic phase, where
** all old objects are black and all new ones white, so that each store needs its barrier.
*/
static void stepincrementally(lua_State *L, global_State *g) {
  int phase = g->gcstate, isbrief = onein(4);
  if (phase == GCSenteratomic && !isbrief) return;
  /* Emergencies run no finalizer, and would cut short each cycle that could. */
  if (mode->hasemergencies && g->tobefnz != NULL) {
    fullinc(L, g);
    return;
  }
  do singlestep(L);
  while (g->gcstate != GCSenteratomic && g->gcstate != GCSpause &&
         !(phase == GCSenteratomic || (isbrief && onein(3))));
}

static void stepgenerationally(lua_State *L, global_State *g) {
  if (onein(32))
    fullgen(L, g);
  else {
    tally.minors++;
    youngcollection(L, g);
  }
}

void luaC_step(lua_State *L) {
  static _Thread_local Throttle throttle;
  global_State *g = G(L);
  if (ispaced) {
    if (takeschance(g, &throttle)) checkheap(g);
    return stockstep(L);
  }
  luaE_setdebt(g, 0);
  if (!gcrunning(g) || !takeschance(g, &throttle)) return;
  tally.steps++;
  checkheap(g);
  (g->gckind == KGC_GEN ? stepgenerationally : stepincrementally)(L, g);
  /* Any step may shrink the stack. If each did, paused code would never go on. */
  if (onein(64)) luaD_reallocstack(L, stacksize(L), 0);
}

/* Stock Lua counts on a block shrinking without fail in the middle of a generational cycle. */
static int ismidcycle(global_State *g) { return g->gckind == KGC_GEN && g->gcstate != GCSpropagate; }

void luaC_fullgc(lua_State *L, int isemergency) {
  static _Thread_local Throttle throttle;
  global_State *g = G(L);
  if (isemergency && (!mode->hasemergencies || ismidcycle(g) || !takeschance(g, &throttle))) return;
  tally.emergencies += isemergency;
  checkheap(g);
  stockfullgc(L, isemergency);
}

/* The first change is the command line's, to the generational mode. */
void luaC_changemode(lua_State *L, int kind) {
  static _Thread_local int hasstarted;
  global_State *g = G(L);
  checkheap(g);
  stockchangemode(L, hasstarted ? kind : mode->kind);
  /* This is how Lua says that a generational collector works incrementally for now. */
  g->lastatomic = g->gckind != kind;
  hasstarted = 1;
}
