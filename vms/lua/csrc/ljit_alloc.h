/*
** The allocator of the states that 'luaL_newstate' makes. Once a program is compiled, much of its time goes to malloc.
** Size classes with free lists are faster, and a Lua state allows them: only one thread uses it at a
** time, and it gives the true size of each block that it frees.
**
** A C module promises neither, so it never meets this allocator. The state's 'lua_Alloc' is stock
** Lua's 'realloc', and the pages here are a private layer in front of it. No block of a page is ever
** passed to a 'lua_Alloc'.
**
** This header has the inline cases. ljit_heap.h describes the rest.
*/

#ifndef ljit_alloc_h
#define ljit_alloc_h

#include <stdint.h>
#include <string.h>

#include "lstate.h"

/* Sizes are rounded up to grains. A small block's size class is its number of grains. */
#define LUAJ_GRAIN 16
#define LUAJ_MAXSMALL 768 /* a new coroutine's stack is small */
#define LUAJ_MAXVIRTUAL 512 /* the largest object that compiled code materializes */
#define LUAJ_PAGEBYTES ((size_t)16 << 10)
#define LUAJ_PAGEGRAINS ((int)(LUAJ_PAGEBYTES / LUAJ_GRAIN))

#define luaJ_classof(size) (((size) + LUAJ_GRAIN - 1) / LUAJ_GRAIN)
#define luaJ_pageof(block) ((Page *)((uintptr_t)(block) & ~(LUAJ_PAGEBYTES - 1)))

#define LUAJ_NUMCLASSES (luaJ_classof(LUAJ_MAXSMALL) + 1)

typedef struct FreeBlock {
  struct FreeBlock *next;
} FreeBlock;

/* The start of the allocator's state. Compiled code pops from these lists. */
typedef struct FreeLists {
  FreeBlock *ofclass[LUAJ_NUMCLASSES];
} FreeLists;

/* A member of a circular list. */
typedef struct Link {
  struct Link *previous, *next;
} Link;

/* The head of each page. All counts are in grains. */
typedef struct Page {
  Link link;
  FreeBlock *free;  /* freed blocks of the page's class */
  int class;        /* zero if the page belongs to none */
  int taken;        /* in use, or on a class's list */
  int floor;        /* when 'taken' falls to this, the page moves to another list */
  int cut;          /* taken, or on the page's own list */
  lu_byte issparse; /* whether it is on a list of sparse pages */
  lu_byte maycut;   /* whether its holes may hold a block of its class */
  uint64_t holes[LUAJ_PAGEGRAINS / 64]; /* a bit for each grain that is in no block */
} Page;

/* Makes a state that has pages in front of 'stock': at once, or else when it has compiled code or has grown. */
LUAI_FUNC lua_State *luaJ_newstate(lua_Alloc stock, int isatonce);

/* Every state calls these, before its first block and after its last. */
LUAI_FUNC void luaJ_openheap(global_State *g);
LUAI_FUNC void luaJ_closeheap(global_State *g);

/* Like a 'lua_Alloc', for any state. 'oldsize' must be right. */
LUAI_FUNC void *luaJ_reallocate(global_State *g, void *old, size_t oldsize, size_t size);

/* Sets memory aside so that 'luaJ_refill' cannot fail, and tells whether it could. */
LUAI_FUNC int luaJ_reserve(global_State *g);

/* Gives a small block for an object to compiled code that found its class's list empty. */
LUAI_FUNC void *luaJ_refill(global_State *g, ptrdiff_t tt, size_t size);

/* Whether the state's heap may be larger than stock Lua's, so that it is collected less often. */
LUAI_FUNC int luaJ_maypace(const global_State *g);

#define luaJ_maybestray(g, block) l_unlikely((uintptr_t)(block) - (g)->jitstraystart < (g)->jitstrayspan)

/* The fast paths. They fail if a page would have to change lists, or if 'jitinlinesize' is zero. */
static inline void *luaJ_popblock(global_State *g, size_t size) {
  FreeBlock **list, *block;
  if (size - 1 >= g->jitinlinesize) return NULL;
  list = &g->jitfreelists->ofclass[luaJ_classof(size)];
  if (l_likely((block = *list) != NULL)) __builtin_prefetch(*list = block->next);
  return block;
}

static inline int luaJ_pushblock(global_State *g, void *block, size_t size) {
  Page *page = luaJ_pageof(block);
  int class = (int)luaJ_classof(size), taken;
  if (size - 1 >= g->jitinlinesize || luaJ_maybestray(g, block)) return 0;
  taken = page->taken - class;
  if (l_unlikely(page->class != class || taken <= page->floor)) return 0;
  ((FreeBlock *)block)->next = page->free;
  page->free = block;
  page->taken = taken;
  return 1;
}

/* 'luaJ_reallocate', with the usual cases inline: a small block comes, goes or grows. */
static inline void *luaJ_callalloc(global_State *g, void *old, size_t oldsize, size_t size) {
  void *new;
  if (old == NULL) {
    if ((new = luaJ_popblock(g, size)) != NULL) return new;
  } else if (size == 0) {
    if (luaJ_pushblock(g, old, oldsize)) return NULL;
  } else if (oldsize < size && !luaJ_maybestray(g, old) && (new = luaJ_popblock(g, size)) != NULL) {
    size_t at;
    for (at = 0; at < oldsize; at += LUAJ_GRAIN) memcpy((char *)new + at, (char *)old + at, LUAJ_GRAIN);
    if (!luaJ_pushblock(g, old, oldsize)) luaJ_reallocate(g, old, oldsize, 0);
    return new;
  }
  return luaJ_reallocate(g, old, oldsize, size);
}

#endif
