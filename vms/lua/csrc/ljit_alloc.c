/*
** Divides a state's blocks between its pages and its 'lua_Alloc'.
**
** Small blocks come from pages, and others from malloc. Memory that one side has free would be lost
** to the other, so each side gives some up when the other grows, and helps out when the other fails.
** A stray is a small block that is in no page. The inline cases leave out the addresses around strays.
**
** A state is in one of three modes:
**
**   no heap       An embedder may make thousands of small states, so each starts with its 'lua_Alloc' alone.
**   paged         It came from 'luaL_newstate', and has since compiled code or grown. jitd-lua's start so.
**   reserve only  It has compiled code and the embedder's own allocator. Only 'luaJ_refill' takes from pages.
*/

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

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

/* A state that has no compiled code gets pages at this size. */
#define LARGE_STATE ((size_t)1 << 20)
/* If more states have pages, each keeps to stock Lua's pace. */
#define MOST_PACED_STATES 4

#define SYSTEM_PAGE 4096

#define issmall(size) ((size) - 1 < LUAJ_MAXSMALL)
#define grainsof(size) ((int)luaJ_classof(size))

typedef struct Heap {
  Pages pages;
  global_State *g;
  lua_Alloc stock;    /* null in the mode 'reserve only' */
  size_t peakoutside; /* about the most of 'jitoutside' since malloc was trimmed, which it may still hold */
  Page *reserve[RESERVED_PAGES];
} Heap;

/* Each address is a 'ud' that tells 'luaJ_openheap' when to give pages. */
static char wantspagesatonce, wantspageslater;

static _Atomic int npagedstates;

static Heap *newheap(global_State *g) {
  Heap *heap = calloc(1, sizeof(Heap));
  if (heap == NULL) return NULL;
  heap->g = g;
  heap->stock = g->frealloc == g->jitstock ? g->jitstock : NULL;
  heap->peakoutside = g->jitoutside;
  npagedstates += heap->stock != NULL;
  luaJ_initpages(&heap->pages);
  g->jitfreelists = &heap->pages.lists;
  return heap;
}

static void purgepagesforgrowth(Heap *heap) {
  Chunks *chunks = &heap->pages.chunks;
  size_t growth = (heap->g->jitoutside - heap->peakoutside) / LUAJ_PAGEBYTES, nresident = chunks->nunused[LUAJ_RESIDENT];
  luaJ_purgepages(chunks, nresident > LUAJ_KEPTPAGES + growth ? nresident - growth : LUAJ_KEPTPAGES);
  heap->peakoutside = heap->g->jitoutside;
}

static void trimmallocforgrowth(Heap *heap) {
  const Chunks *chunks = &heap->pages.chunks;
  size_t kept = KEPT_BY_MALLOC + chunks->ninuse * LUAJ_PAGEBYTES / 8;
  if (chunks->nunused[LUAJ_RESIDENT] > 0 || heap->peakoutside < heap->g->jitoutside + kept) return;
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  heap->peakoutside = heap->g->jitoutside;
}

static void addstray(global_State *g, uintptr_t block) {
  uintptr_t end = g->jitstraystart + g->jitstrayspan;
  if (g->jitstrays++ == 0) g->jitstraystart = end = block;
  if (block < g->jitstraystart) g->jitstraystart = block;
  g->jitstrayspan = (block < end ? end : block + 1) - g->jitstraystart;
}

/* Calls a 'lua_Alloc', with a block that is in no page, and keeps count of such blocks. */
static void *callcounting(global_State *g, lua_Alloc f, void *ud, void *old, size_t oldsize, size_t size) {
  size_t freed = old == NULL ? 0 : oldsize; /* for a new block, Lua passes its type there */
  void *new = f(ud, old, oldsize, size);
  if (new == NULL && size > 0) return NULL;
  if (issmall(freed) && --g->jitstrays == 0) g->jitstrayspan = 0;
  if (issmall(size)) addstray(g, (uintptr_t)new);
  g->jitoutside += size - freed;
  return new;
}

/* Likewise, and the pages make room. */
static void *calloutside(Heap *heap, lua_Alloc f, void *ud, void *old, size_t oldsize, size_t size) {
  void *new = callcounting(heap->g, f, ud, old, oldsize, size);
  if (new == NULL && size > 0 && luaJ_unmapunused(&heap->pages.chunks))
    new = callcounting(heap->g, f, ud, old, oldsize, size);
  if (heap->g->jitoutside > heap->peakoutside + LUAJ_CHUNKBYTES) purgepagesforgrowth(heap);
  return new;
}

/*
** Lua fills a large block at once, which would take a fault for each page. The advice covers all that
** malloc has mapped for the block, since 'realloc' can grow only an undivided mapping without a copy.
*/
static void askforhugepages(void *block) {
  uintptr_t start = (uintptr_t)block & ~(uintptr_t)(SYSTEM_PAGE - 1);
  madvise((void *)start, (uintptr_t)block + malloc_usable_size(block) - start, MADV_HUGEPAGE);
}

static void *callstock(Heap *heap, void *old, size_t oldsize, size_t size) {
  void *new = calloutside(heap, heap->stock, NULL, old, oldsize, size);
  if (new != NULL && size >= 2 * LUAJ_HUGEBYTES) askforhugepages(new);
  return new;
}

static void *newblock(Heap *heap, size_t size) {
  int ismedium = size > LUAJ_MAXSMALL && size <= LUAJ_MAXMEDIUM;
  void *block = NULL;
  if (issmall(size)) {
    block = luaJ_newsmall(&heap->pages, grainsof(size));
    trimmallocforgrowth(heap);
  } else if (ismedium && heap->g->jitoutside + size > heap->peakoutside)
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
static void *handover(global_State *g, Heap *heap, void *old, size_t oldsize, size_t size) {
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

/* The embedder's allocator gets every request, but for freeing an object of the reserve. */
static void *reallocatebesidereserve(global_State *g, Heap *heap, void *old, size_t oldsize, size_t size) {
  if (old == NULL || !luaJ_ispaged(&heap->pages.chunks, old)) return g->frealloc(g->ud, old, oldsize, size);
  lua_assert(size == 0);
  luaJ_freepaged(&heap->pages, old, grainsof(oldsize));
  return NULL;
}

void *luaJ_reallocate(global_State *g, void *old, size_t oldsize, size_t size) {
  Heap *heap = (Heap *)g->jitfreelists;
  int isstock = g->frealloc == g->jitstock, ispaged;
  void *new;
  if (heap == NULL && isstock && g->jitoutside >= LARGE_STATE) heap = newheap(g);
  if (heap == NULL) return callcounting(g, g->frealloc, g->ud, old, oldsize, size);
  if (heap->stock == NULL) return reallocatebesidereserve(g, heap, old, oldsize, size);
  ispaged = old != NULL && ((issmall(oldsize) && !luaJ_maybestray(g, old)) ||
                            (oldsize <= LUAJ_MAXMEDIUM && luaJ_ispaged(&heap->pages.chunks, old)));
  if (ispaged)
    new = isstock ? resizepaged(heap, old, oldsize, size) : handover(g, heap, old, oldsize, size);
  else if (!isstock)
    new = calloutside(heap, g->frealloc, g->ud, old, oldsize, size);
  else if (old != NULL)
    new = resizeoutside(heap, old, oldsize, size);
  else
    new = size > 0 ? newblock(heap, size) : NULL;
  g->jitinlinesize = isstock ? LUAJ_MAXSMALL : 0;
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

lua_State *luaJ_newstate(lua_Alloc stock, int isatonce) {
  if (isatonce) raisetrimthreshold();
  return lua_newstate(stock, isatonce ? &wantspagesatonce : &wantspageslater);
}

void luaJ_openheap(global_State *g) {
  if (g->ud != &wantspagesatonce && g->ud != &wantspageslater) return;
  g->jitstock = g->frealloc;
  if (g->ud == &wantspagesatonce) g->jitcansink = newheap(g) != NULL;
  g->ud = NULL;
}

void luaJ_closeheap(global_State *g) {
  Heap *heap = (Heap *)g->jitfreelists;
  if (heap == NULL) return;
  npagedstates -= heap->stock != NULL;
  luaJ_freechunks(&heap->pages.chunks);
  free(heap);
}

int luaJ_maypace(const global_State *g) {
  return g->jitcansink && g->frealloc == g->jitstock && npagedstates <= MOST_PACED_STATES;
}

/*
** Refills a reserve that has been used, so that one shortage does not slow the state for good. Under the
** embedder's allocator its objects must have died first, or a script could get past any memory limit.
*/
int luaJ_reserve(global_State *g) {
  Heap *heap = g->jitfreelists != NULL ? (Heap *)g->jitfreelists : newheap(g);
  Page **page;
  if (heap == NULL || (heap->stock != NULL && g->frealloc != heap->stock)) return 0;
  for (page = heap->reserve; page < heap->reserve + RESERVED_PAGES; page++) {
    if (*page != NULL && (*page)->taken == 0) continue;
    if (*page != NULL && heap->stock == NULL) return 0;
    if (*page != NULL) luaJ_sharepage(&heap->pages, *page);
    if ((*page = luaJ_reservepage(&heap->pages)) == NULL) return 0;
  }
  g->jitcansink = 1;
  return 1;
}

void *luaJ_refill(global_State *g, ptrdiff_t tt, size_t size) {
  Page **page = ((Heap *)g->jitfreelists)->reserve;
  void *block = luaJ_reallocate(g, NULL, novariant(tt), size);
  if (l_likely(block != NULL)) return block;
  if (g->jitcansink) luaJ_stopallocating(g);
  while ((block = luaJ_cutblocks(*page, grainsof(size), 1)) == NULL) page++;
  return block;
}
