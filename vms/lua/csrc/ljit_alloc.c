/*
** Divides a state's blocks between its pages and its 'lua_Alloc'.
**
** Small blocks come from pages, and others from malloc. Memory that one side has free would be lost
** to the other, so each side gives some up when the other grows, and helps out when the other fails.
** A stray is a small block that is in no page. While there is one, a block's size does not tell
** where it lies, so the inline cases are off.
*/

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "ljit_heap.h"

/*
** Code that has had to use the reserve is invalidated, and exits at its next safepoint.
** Until then it can materialize the objects that a path keeps virtual (the builder's MAX_OBJECTS, 24) and
** those between two safepoints (ALLOCATIONS_PER_TEST, 8). Each takes at most
** LUAJ_MAXVIRTUAL bytes with its upvalues, so that is a quarter of these pages.
*/
#define RESERVED_PAGES 4
/* Malloc may keep this much that the state has freed, while the pages grow. */
#define KEPT_BY_MALLOC ((size_t)8 << 20)

#define issmall(size) ((size) - 1 < LUAJ_MAXSMALL)
#define grainsof(size) ((int)luaJ_classof(size))

typedef struct Heap {
  Pages pages;
  lua_Alloc stock;
  size_t nstrays;
  size_t outside;     /* the bytes in blocks that are in no page */
  size_t peakoutside; /* about the most of those since malloc was trimmed, which it may still hold */
  Page *reserve[RESERVED_PAGES];
} Heap;

/* Its address is the 'ud' that asks 'luaJ_openheap' for pages. */
static char wantspages;

static void purgepagesforgrowth(Heap *heap) {
  Chunks *chunks = &heap->pages.chunks;
  size_t growth = (heap->outside - heap->peakoutside) / LUAJ_PAGEBYTES, nresident = chunks->nunused[LUAJ_RESIDENT];
  luaJ_purgepages(chunks, nresident > LUAJ_KEPTPAGES + growth ? nresident - growth : LUAJ_KEPTPAGES);
  heap->peakoutside = heap->outside;
}

static void trimmallocforgrowth(Heap *heap) {
  const Chunks *chunks = &heap->pages.chunks;
  size_t kept = KEPT_BY_MALLOC + chunks->ninuse * LUAJ_PAGEBYTES / 8;
  if (chunks->nunused[LUAJ_RESIDENT] > 0 || heap->peakoutside < heap->outside + kept) return;
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  heap->peakoutside = heap->outside;
}

/* Calls a 'lua_Alloc', with a block that is in no page. */
static void *calloutside(Heap *heap, lua_Alloc f, void *ud, void *old, size_t oldsize, size_t size) {
  void *new = f(ud, old, oldsize, size);
  if (new == NULL && size > 0) {
    if (!luaJ_unmapunused(&heap->pages.chunks) || (new = f(ud, old, oldsize, size)) == NULL) return NULL;
  }
  if (old == NULL) oldsize = 0; /* for a new block, Lua passes its type there */
  heap->nstrays += issmall(size) - issmall(oldsize);
  heap->outside += size - oldsize;
  if (heap->outside > heap->peakoutside + LUAJ_CHUNKBYTES) purgepagesforgrowth(heap);
  return new;
}

static void *callstock(Heap *heap, void *old, size_t oldsize, size_t size) {
  return calloutside(heap, heap->stock, NULL, old, oldsize, size);
}

static void *newblock(Heap *heap, size_t size) {
  int ismedium = size > LUAJ_MAXSMALL && size <= LUAJ_MAXMEDIUM;
  void *block = NULL;
  if (issmall(size)) {
    block = luaJ_newsmall(&heap->pages, grainsof(size));
    trimmallocforgrowth(heap);
  } else if (ismedium && heap->outside + size > heap->peakoutside)
    block = luaJ_newmedium(&heap->pages, grainsof(size), 0);
  if (block == NULL) block = callstock(heap, NULL, 0, size);
  if (block == NULL && ismedium) block = luaJ_newmedium(&heap->pages, grainsof(size), 1);
  return block;
}

/* Like 'realloc', these two never fail to shrink a block. The collector counts on that. */
static void *resizepaged(Heap *heap, char *old, size_t oldsize, size_t size) {
  int oldgrains = grainsof(oldsize);
  void *new = NULL;
  if (size <= LUAJ_MAXMEDIUM && grainsof(size) == oldgrains) return old;
  if (size > 0 && (new = newblock(heap, size)) == NULL) {
    if (size > oldsize) return NULL;
    luaJ_freepaged(&heap->pages, old + grainsof(size) * LUAJ_GRAIN, oldgrains - grainsof(size));
    return old;
  }
  if (size > 0) memcpy(new, old, size < oldsize ? size : oldsize);
  luaJ_freepaged(&heap->pages, old, oldgrains);
  return new;
}

static void *resizeoutside(Heap *heap, void *old, size_t oldsize, size_t size) {
  void *new = issmall(size) ? luaJ_newsmall(&heap->pages, grainsof(size)) : NULL;
  if (new == NULL) return callstock(heap, old, oldsize, size);
  memcpy(new, old, size < oldsize ? size : oldsize);
  callstock(heap, old, oldsize, 0);
  return new;
}

/*
** An allocator from 'lua_setallocf' may pass the state's older blocks to 'realloc' or 'free', and may
** count them. So it gets a copy from malloc in place of a block of a page.
*/
static void *callcustom(global_State *g, Heap *heap, void *old, size_t oldsize, size_t size) {
  void *copy = callstock(heap, NULL, 0, oldsize), *new;
  if (copy == NULL) return size <= oldsize ? resizepaged(heap, old, oldsize, size) : NULL;
  memcpy(copy, old, oldsize);
  new = calloutside(heap, g->frealloc, g->ud, copy, oldsize, size);
  if (new == NULL && size > 0)
    callstock(heap, copy, oldsize, 0);
  else
    luaJ_freepaged(&heap->pages, old, grainsof(oldsize));
  return new;
}

void *luaJ_reallocate(global_State *g, void *old, size_t oldsize, size_t size) {
  Heap *heap = (Heap *)g->jitfreelists;
  int isstock, ispaged;
  void *new;
  if (heap == NULL) return g->frealloc(g->ud, old, oldsize, size);
  isstock = g->frealloc == heap->stock;
  ispaged = old != NULL && (oldsize <= g->jitinlinesize ||
                            (oldsize <= LUAJ_MAXMEDIUM && luaJ_ispaged(&heap->pages.chunks, old)));
  if (ispaged)
    new = isstock ? resizepaged(heap, old, oldsize, size) : callcustom(g, heap, old, oldsize, size);
  else if (!isstock)
    new = calloutside(heap, g->frealloc, g->ud, old, oldsize, size);
  else if (old != NULL)
    new = resizeoutside(heap, old, oldsize, size);
  else
    new = size > 0 ? newblock(heap, size) : NULL;
  g->jitinlinesize = g->frealloc == heap->stock && heap->nstrays == 0 ? LUAJ_MAXSMALL : 0;
  return new;
}

/*
** A collection frees many large blocks at once, and malloc would give their pages back each time.
** It keeps twice the size of the largest mapped block that has been freed: see mallopt(3).
*/
static void raisetrimthreshold(void) {
  void *volatile block = malloc(2 * LUAJ_LEASTGROWTH);
  free(block);
}

lua_State *luaJ_newstate(lua_Alloc stock) {
  raisetrimthreshold();
  return lua_newstate(stock, &wantspages);
}

void luaJ_openheap(global_State *g) {
  Heap *heap;
  if (g->ud != &wantspages) return;
  g->ud = NULL;
  if ((heap = calloc(1, sizeof(Heap))) == NULL) return;
  heap->stock = g->frealloc;
  luaJ_initpages(&heap->pages);
  g->jitfreelists = &heap->pages.lists;
  g->jitcansink = 1;
}

void luaJ_closeheap(global_State *g) {
  Heap *heap = (Heap *)g->jitfreelists;
  if (heap != NULL) luaJ_freechunks(&heap->pages.chunks);
  free(heap);
}

/* Refills a reserve that has been used, so that one shortage does not slow the state for good. */
int luaJ_reserve(global_State *g) {
  Heap *heap = (Heap *)g->jitfreelists;
  Page **page;
  if (heap == NULL || g->frealloc != heap->stock) return 0;
  for (page = heap->reserve; page < heap->reserve + RESERVED_PAGES; page++) {
    if (*page != NULL && (*page)->taken == 0) continue;
    if (*page != NULL) luaJ_sharepage(&heap->pages, *page);
    if ((*page = luaJ_reservepage(&heap->pages)) == NULL) return 0;
  }
  g->jitcansink = 1;
  return 1;
}

void *luaJ_refill(global_State *g, size_t size) {
  Page **page = ((Heap *)g->jitfreelists)->reserve;
  void *block = luaJ_reallocate(g, NULL, 0, size);
  if (l_likely(block != NULL)) return block;
  if (g->jitcansink) luaJ_stopallocating(g);
  while ((block = luaJ_cutblocks(*page, grainsof(size), 1)) == NULL) page++;
  return block;
}
