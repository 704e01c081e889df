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
/* New objects are prefetched an aligned span at a time. */
#define LUAJ_SPANBYTES 4096
#define LUAJ_RECENTSPANS 128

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
  uintptr_t spans[LUAJ_RECENTSPANS]; /* those that have been prefetched of late, by number */
  uint32_t before[LUAJ_LOOKAHEAD], steps[];
} Trail;

/* These enclose each walk. A minor collection's is not 'whole', since it stops at the old objects. */
LUAI_FUNC void luaJ_startsweep(global_State *g);
LUAI_FUNC void luaJ_endsweep(global_State *g, int iswhole);
LUAI_FUNC void luaJ_addstep(global_State *g, const GCObject *o);

#define luaJ_stepof(o) ((uint32_t)((uintptr_t)(o) / LUAJ_GRAIN))

/* New objects have left no trail, but those of one size fill a page at a time. So the first brings in the others. */
static inline void luaJ_prefetchspan(Trail *trail, const GCObject *o) {
  uintptr_t span = (uintptr_t)o / LUAJ_SPANBYTES, *recent = &trail->spans[span % LUAJ_RECENTSPANS];
  int at;
  if (l_likely(*recent == span)) return;
  *recent = span;
  for (at = LUAJ_SPANBYTES - 64; at >= 0; at -= 64) __builtin_prefetch((const char *)(span * LUAJ_SPANBYTES + at), 1);
}

static inline void luaJ_willsweep(global_State *g, const GCObject *o) {
  Trail *trail = g->jitsweep;
  if (trail != NULL && (trail->isreached |= o == trail->newest) && trail->next > 0) {
    uintptr_t region = (uintptr_t)o & ~((uintptr_t)UINT32_MAX * LUAJ_GRAIN);
    const uint32_t *ahead = trail->steps + --trail->next - LUAJ_LOOKAHEAD;
    __builtin_prefetch((const char *)(region + (uintptr_t)*ahead * LUAJ_GRAIN), 1);
  } else if (trail != NULL)
    luaJ_prefetchspan(trail, o);
  else /* objects that were made one after the other mostly lie in that order */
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
