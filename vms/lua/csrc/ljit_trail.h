/*
** Prefetches for the walks over 'allgc'.
**
** In a large heap each step of a linked list would wait for memory. But a sweep meets the survivors of
** earlier sweeps in the same order again. So it leaves a trail of their addresses, from which the next
** one prefetches. A trail is only a hint: it is never followed, and may be stale.
*/

#ifndef ljit_trail_h
#define ljit_trail_h

#include <stdint.h>

#include "lstate.h"

/* How many objects ahead a sweep prefetches. */
#define LUAJ_LOOKAHEAD 24

/*
** A step is the low bits of an address, in grains. The oldest object comes first, so a sweep goes down:
**
**   | to be swept | free | old survivors | new survivors, reversed |
**   0             next   kept            count                     top
*/
typedef struct Trail {
  const GCObject *newest;   /* the object of the last step */
  const GCObject *survivor; /* the first that this sweep has kept */
  size_t next, kept, count, top, capacity;
  int isreached;            /* this sweep has passed 'newest' */
  uint32_t before[LUAJ_LOOKAHEAD], steps[];
} Trail;

/* These enclose each walk. A minor collection's is not 'whole', since it stops at the old objects. */
LUAI_FUNC void luaJ_startsweep(global_State *g);
LUAI_FUNC void luaJ_endsweep(global_State *g, int iswhole);
LUAI_FUNC void luaJ_addstep(global_State *g, const GCObject *o);

#define luaJ_stepof(o) ((uint32_t)((uintptr_t)(o) / LUAJ_GRAIN))

static inline void luaJ_willsweep(global_State *g, const GCObject *o) {
  Trail *trail = g->jitsweep;
  if (trail != NULL && (trail->isreached |= o == trail->newest) && trail->next > 0) {
    uintptr_t region = (uintptr_t)o & ~((uintptr_t)UINT32_MAX * LUAJ_GRAIN);
    const uint32_t *ahead = trail->steps + --trail->next - LUAJ_LOOKAHEAD;
    __builtin_prefetch((const char *)(region + (uintptr_t)*ahead * LUAJ_GRAIN), 1);
  } else /* objects that were made one after the other mostly lie in that order */
    __builtin_prefetch((const char *)o - 768);
}

static inline void luaJ_survives(global_State *g, const GCObject *o) {
  Trail *trail = g->jitsweep;
  if (trail == NULL) return;
  if (trail->survivor == NULL) trail->survivor = o;
  if (!trail->isreached)
    luaJ_addstep(g, o);
  else if (trail->kept > trail->next)
    trail->steps[--trail->kept] = luaJ_stepof(o);
}

#endif
