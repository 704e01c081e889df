/*
** An allocator that makes misuse show. A block moves whenever it is resized, has a fence behind it,
** and stays poisoned and out of use for a while after it is freed.
*/

#include <stdlib.h>
#include <string.h>

#include "checked.h"
#include "ljit_alloc.h"

#define FENCE_BYTES 32
#define QUARANTINE_BYTES ((size_t)1 << 20)

typedef struct Block {
  size_t size;
  struct Block *nextfreed;
  unsigned char bytes[];
} Block;

/* Freed blocks, oldest first. */
static _Thread_local struct {
  Block *first, *last;
  size_t bytes;
} quarantine;

static _Thread_local int untilrefusal;

void refuseallocation(int n) { untilrefusal = n; }

static int ispoison(const unsigned char *bytes, size_t n) {
  return bytes[0] == POISON && memcmp(bytes, bytes + 1, n - 1) == 0;
}

static void *allocate(size_t size) {
  int isrefused = untilrefusal > 0 && --untilrefusal == 0;
  Block *block = isrefused ? NULL : malloc(sizeof(Block) + size + FENCE_BYTES);
  if (block == NULL) return NULL;
  *block = (Block){size, NULL};
  return memset(block->bytes, POISON, size + FENCE_BYTES);
}

static void freeoldest(void) {
  Block *block = quarantine.first;
  if (!ispoison(block->bytes, block->size))
    heapfault("a block of %zu bytes was written after it was freed", block->size);
  quarantine.first = block->nextfreed;
  quarantine.bytes -= block->size;
  free(block);
}

static void release(void *bytes, size_t size) {
  Block *block = (Block *)bytes - 1;
  if (block->size != size) heapfault("a block of %zu bytes was freed as %zu", block->size, size);
  if (!ispoison(block->bytes + size, FENCE_BYTES))
    heapfault("a block of %zu bytes was written past its end", size);
  while (quarantine.bytes > QUARANTINE_BYTES) freeoldest();
  memset(bytes, POISON, size);
  *(quarantine.first == NULL ? &quarantine.first : &quarantine.last->nextfreed) = block;
  quarantine.last = block;
  quarantine.bytes += size;
}

static void *reallocate(void *ud, void *old, size_t oldsize, size_t size) {
  void *new = NULL;
  UNUSED(ud);
  if (size > 0 && (new = allocate(size)) == NULL) return NULL;
  if (old == NULL) return new;
  if (size > 0) memcpy(new, old, size < oldsize ? size : oldsize);
  release(old, oldsize);
  return new;
}

/* These stay empty, so that compiled code asks for each block. */
static FreeLists lists;

lua_State *luaJ_newstate(lua_Alloc stock, int isatonce) {
  lua_State *L;
  UNUSED(stock), UNUSED(isatonce);
  startcollecting();
  if ((L = lua_newstate(reallocate, NULL)) == NULL) return NULL;
  G(L)->jitfreelists = &lists;
  G(L)->jitcansink = 1;
  return L;
}

void luaJ_openheap(global_State *g) { UNUSED(g); }

void luaJ_closeheap(global_State *g) { UNUSED(g); }

void *luaJ_reallocate(global_State *g, void *old, size_t oldsize, size_t size) {
  return g->frealloc(g->ud, old, oldsize, size);
}

int luaJ_maypace(const global_State *g) { return g->jitcansink; }

int luaJ_reserve(global_State *g) { return g->jitcansink; }

void *luaJ_refill(global_State *g, ptrdiff_t tt, size_t size) { return reallocate(g->ud, NULL, tt, size); }
