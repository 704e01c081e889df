/* Keeps the trail that ljit_trail.h describes. 'jitsweep' is the trail while a sweep is under way, or else null. */

#include <stdlib.h>
#include <string.h>

/* A smaller heap is mostly in the processor's caches. */
#define LEAST_HEAP ((lu_mem)4 << 20)
#define LEAST_STEPS ((size_t)1 << 15)

static void resizetrail(global_State *g, size_t capacity) {
  Trail *trail = realloc(g->jittrail, sizeof(Trail) + capacity * sizeof(uint32_t));
  if (trail == NULL) return;
  if (g->jittrail == NULL) memset(trail, 0, sizeof(Trail));
  trail->capacity = capacity;
  g->jittrail = trail;
}

/* An embedder's allocator would not see the trail's memory, so only a state with pages has one. */
void luaJ_startsweep(global_State *g) {
  Trail *trail;
  if (gettotalbytes(g) < LEAST_HEAP || g->jitinlinesize == 0) {
    free(g->jittrail);
    g->jittrail = NULL;
  } else if (g->jittrail == NULL)
    resizetrail(g, LEAST_STEPS);
  if ((g->jitsweep = trail = g->jittrail) == NULL) return;
  trail->next = trail->kept = trail->top = trail->count;
  trail->survivor = NULL;
  trail->isreached = 0;
}

void luaJ_addstep(global_State *g, const GCObject *o) {
  Trail *trail = g->jittrail;
  if (trail->top < trail->capacity)
    trail->steps[trail->top++] = luaJ_stepof(o);
  else {
    resizetrail(g, 2 * trail->capacity);
    /* With no memory for more, the rest of this sweep leaves no trail. */
    g->jitsweep = g->jittrail->top < g->jittrail->capacity ? g->jittrail : NULL;
    luaJ_survives(g, o);
  }
}

static void reversesteps(uint32_t *first, uint32_t *end) {
  for (; first + 1 < end; first++) {
    uint32_t step = *--end;
    *end = *first;
    *first = step;
  }
}

void luaJ_endsweep(global_State *g, int iswhole) {
  Trail *trail = g->jitsweep;
  size_t unswept;
  if (trail == NULL) return;
  g->jitsweep = NULL;
  unswept = iswhole ? 0 : trail->next;
  reversesteps(trail->steps + trail->count, trail->steps + trail->top);
  memmove(trail->steps + unswept, trail->steps + trail->kept, (trail->top - trail->kept) * sizeof(uint32_t));
  trail->count = unswept + trail->top - trail->kept;
  trail->newest = trail->survivor != NULL ? trail->survivor : g->allgc;
  if (trail->capacity > LEAST_STEPS + 8 * trail->count) resizetrail(g, LEAST_STEPS + 2 * trail->count);
}
