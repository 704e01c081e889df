/*
** The pages and chunks behind the allocator that ljit_alloc.h describes.
*/

#define _GNU_SOURCE
#define LUA_CORE

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "ljit.h"

#define CHUNK_BYTES ((size_t)1 << 20)
/* Chunks that hold no block are unmapped once there are more of them than this, and than others. */
#define KEPT_CHUNKS 4
/* A new page is cut into blocks this much at a time, so that a rare class touches little. */
#define BATCH_BYTES 4096

#define FIRST_BLOCK (luaJ_classof(sizeof(Page)) * LUAJ_GRAIN)
#define roundeddown(p, size) ((void *)((uintptr_t)(p) & ~((size) - 1)))
#define chunkof(page) ((Page *)roundeddown(page, CHUNK_BYTES))
#define linkedchunk(link) ((Page *)((char *)(link) - offsetof(Page, chunklink)))

typedef struct Heap {
  FreeLists lists;
  Link withroom[luaJ_classof(LUAJ_MAXSMALL) + 1];
  Link empty, chunks; /* the newest chunk is first */
  size_t nchunks, nidlechunks;
  Page *reserve; /* a chunk that only 'luaJ_refill' cuts pages from */
  void *state;   /* the block whose release ends the heap */
} Heap;

static void initlist(Link *list) { list->previous = list->next = list; }

static void insertafter(Link *place, Link *link) {
  link->previous = place;
  link->next = place->next;
  place->next = link->next->previous = link;
}

static void unlink_(Link *link) {
  link->previous->next = link->next;
  link->next->previous = link->previous;
  initlist(link);
}

static Page *mapchunk(void) {
  char *raw = mmap(NULL, 2 * CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *chunk = roundeddown(raw + CHUNK_BYTES, CHUNK_BYTES);
  if (raw == MAP_FAILED) return NULL;
  munmap(raw, chunk - raw);
  if (chunk < raw + CHUNK_BYTES) munmap(chunk + CHUNK_BYTES, raw + CHUNK_BYTES - chunk);
  return (Page *)chunk;
}

static Page *cutpage(Page *chunk) {
  Page *page = (Page *)((char *)chunk + LUAJ_PAGEBYTES * chunk->pagesmade++);
  initlist(&page->link);
  return page;
}

static Page *findpage(Heap *heap) {
  Page *chunk = linkedchunk(heap->chunks.next);
  if (heap->empty.next != &heap->empty) return (Page *)heap->empty.next;
  if (heap->nchunks == 0 || chunk->pagesmade == CHUNK_BYTES / LUAJ_PAGEBYTES) {
    if ((chunk = mapchunk()) == NULL) return NULL;
    insertafter(&heap->chunks, &chunk->chunklink);
    heap->nchunks++;
    heap->nidlechunks++;
  }
  return cutpage(chunk);
}

static void assignpage(Heap *heap, Page *page, size_t class) {
  if (chunkof(page)->pagesinuse++ == 0) heap->nidlechunks--;
  page->free = NULL;
  page->made = 0;
  unlink_(&page->link);
  insertafter(&heap->withroom[class], &page->link);
}

static void releasepage(Heap *heap, Page *page) {
  Page *chunk = chunkof(page);
  unlink_(&page->link);
  insertafter(&heap->empty, &page->link);
  if (--chunk->pagesinuse > 0 || ++heap->nidlechunks <= KEPT_CHUNKS + heap->nchunks / 2) return;
  while (chunk->pagesmade > 0) unlink_((Link *)((char *)chunk + LUAJ_PAGEBYTES * --chunk->pagesmade));
  unlink_(&chunk->chunklink);
  heap->nchunks--;
  heap->nidlechunks--;
  munmap(chunk, CHUNK_BYTES);
}

/* Moves the blocks of a page to their class's list, which is empty. */
static void takeblocks(Heap *heap, Page *page, size_t size) {
  unsigned int capacity = (LUAJ_PAGEBYTES - FIRST_BLOCK) / size;
  if (page->free == NULL) {
    unsigned int first = page->made, i = first + BATCH_BYTES / size;
    page->made = i = i < capacity ? i : capacity;
    while (i-- > first) {
      FreeBlock *block = (FreeBlock *)((char *)page + FIRST_BLOCK + i * size);
      block->next = page->free;
      page->free = block;
    }
  }
  heap->lists.ofclass[size / LUAJ_GRAIN] = page->free;
  page->free = NULL;
  page->taken = page->made;
  if (page->made == capacity) unlink_(&page->link);
}

static void *allocate(Heap *heap, size_t size) {
  size_t class = luaJ_classof(size);
  FreeBlock *block;
  if (size > LUAJ_MAXSMALL) return malloc(size);
  if (heap->lists.ofclass[class] == NULL) {
    Link *pages = &heap->withroom[class];
    if (pages->next == pages) {
      Page *page = findpage(heap);
      if (page == NULL) return NULL;
      assignpage(heap, page, class);
    }
    takeblocks(heap, (Page *)pages->next, class * LUAJ_GRAIN);
  }
  block = heap->lists.ofclass[class];
  heap->lists.ofclass[class] = block->next;
  return block;
}

static void destroy(Heap *heap) {
  while (heap->chunks.next != &heap->chunks) {
    Page *chunk = linkedchunk(heap->chunks.next);
    unlink_(&chunk->chunklink);
    munmap(chunk, CHUNK_BYTES);
  }
  if (heap->reserve != NULL) munmap(heap->reserve, CHUNK_BYTES);
  free(heap);
}

static void release(Heap *heap, void *pointer, size_t size) {
  Page *page = luaJ_pageof(pointer);
  FreeBlock *block = pointer;
  if (size > LUAJ_MAXSMALL) {
    int last = pointer == heap->state;
    free(pointer);
    if (last) destroy(heap);
    return;
  }
  block->next = page->free;
  page->free = block;
  if (--page->taken == 0)
    releasepage(heap, page);
  else if (page->link.next == &page->link) /* it was full */
    insertafter(heap->withroom[luaJ_classof(size)].previous, &page->link);
}

void *luaJ_reallocate(void *ud, void *old, size_t oldsize, size_t size) {
  Heap *heap = ud;
  void *new = NULL;
  if (old == NULL) return size > 0 ? allocate(heap, size) : NULL;
  if (size > 0) {
    if (oldsize > LUAJ_MAXSMALL && size > LUAJ_MAXSMALL) return realloc(old, size);
    if (luaJ_classof(oldsize) == luaJ_classof(size)) return old;
    if ((new = allocate(heap, size)) == NULL) return NULL;
    memcpy(new, old, size < oldsize ? size : oldsize);
  }
  release(heap, old, oldsize);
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

lua_State *luaJ_newstate(void) {
  Heap *heap = calloc(1, sizeof(Heap));
  lua_State *L;
  size_t i;
  raisetrimthreshold();
  if (heap == NULL) return NULL;
  for (i = 0; i <= luaJ_classof(LUAJ_MAXSMALL); i++) initlist(&heap->withroom[i]);
  initlist(&heap->empty);
  initlist(&heap->chunks);
  if ((L = lua_newstate(luaJ_reallocate, heap)) == NULL) {
    destroy(heap);
    return NULL;
  }
  heap->state = lua_getextraspace(L); /* the start of the state's block */
  G(L)->jitlists = &heap->lists;
  G(L)->jitallocates = 1;
  return L;
}

int luaJ_reserve(global_State *g) {
  Heap *heap = (Heap *)g->jitlists;
  /* It is never idle, so it is never unmapped. */
  if (heap->reserve == NULL && (heap->reserve = mapchunk()) != NULL) heap->reserve->pagesinuse = 1;
  return heap->reserve != NULL;
}

/*
** Code that has had to use the reserve leaves at its next allocation. Until then it makes at most
** the objects that it has put off, and a chunk has more than two pages for each of those.
*/
void *luaJ_refill(global_State *g, size_t size) {
  Heap *heap = (Heap *)g->jitlists;
  void *block = allocate(heap, size);
  if (l_likely(block != NULL)) return block;
  assignpage(heap, cutpage(heap->reserve), luaJ_classof(size));
  luaJ_stopallocating(g);
  return allocate(heap, size);
}
