/*
** The allocator of jitd-lua's states. Once code is compiled, malloc is most of what is left of an
** allocating program, and Lua has what a faster one needs: a single thread, and the size of each
** block that it frees.
**
** Small blocks come from pages of one size class. Each page has its own free list, which keeps
** objects of one age close together and lets an empty page serve any class. A class takes over one
** page's list at a time, and compiled code pops from that.
*/

#ifndef ljit_alloc_h
#define ljit_alloc_h

#include <stdint.h>

#include "lstate.h"

#define LUAJ_GRAIN 16
#define LUAJ_MAXSMALL 512
#define LUAJ_PAGEBYTES ((size_t)16 << 10)

#define luaJ_classof(size) (((size) + LUAJ_GRAIN - 1) / LUAJ_GRAIN)
#define luaJ_pageof(block) ((Page *)((uintptr_t)(block) & ~(LUAJ_PAGEBYTES - 1)))

typedef struct FreeBlock {
  struct FreeBlock *next;
} FreeBlock;

/* The start of the allocator's state. */
typedef struct FreeLists {
  FreeBlock *ofclass[luaJ_classof(LUAJ_MAXSMALL) + 1];
} FreeLists;

/* A member of a circular list. */
typedef struct Link {
  struct Link *previous, *next;
} Link;

/* The head of each page. The first page of a chunk also keeps the chunk's part. */
typedef struct Page {
  Link link; /* in its class's list while it has room, in the empty list while unused */
  FreeBlock *free;
  unsigned int taken; /* the blocks that are in use, or on their class's list */
  unsigned int made;  /* the blocks that have ever been on a list */
  Link chunklink;
  unsigned int pagesinuse, pagesmade;
} Page;

LUAI_FUNC lua_State *luaJ_newstate(void);
LUAI_FUNC void *luaJ_reallocate(void *heap, void *old, size_t oldsize, size_t size);

/* Sets memory aside so that 'luaJ_refill' cannot fail, and tells whether it could. */
LUAI_FUNC int luaJ_reserve(global_State *g);

/* Gives a small block to compiled code that found its class's list empty. */
LUAI_FUNC void *luaJ_refill(global_State *g, size_t size);

/* Calls the state's allocator, with the usual cases of ours inline. */
static inline void *luaJ_callalloc(global_State *g, void *old, size_t oldsize, size_t size) {
  if (g->frealloc == luaJ_reallocate) {
    if (old == NULL && size - 1 < LUAJ_MAXSMALL) {
      FreeBlock **list = &((FreeLists *)g->ud)->ofclass[luaJ_classof(size)], *block = *list;
      if (l_likely(block != NULL)) return __builtin_prefetch(*list = block->next), block;
    } else if (size == 0 && oldsize - 1 < LUAJ_MAXSMALL && old != NULL) {
      Page *page = luaJ_pageof(old);
      if (l_likely(page->free != NULL && page->taken > 1)) {
        ((FreeBlock *)old)->next = page->free;
        page->free = old;
        page->taken--;
        return NULL;
      }
    }
  }
  return g->frealloc(g->ud, old, oldsize, size);
}

#endif
