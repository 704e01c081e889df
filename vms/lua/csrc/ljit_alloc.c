/*
** The allocator of 'luaL_newstate'. Once code is compiled, malloc is most of what is left of an
** allocating program, and Lua has what a faster one needs: a single thread, and the size of each
** block that it frees.
**
** Small blocks come from pages of one size class. Each page has its own free list, which keeps
** objects of one age close together and lets an empty page serve any class.
*/

#define _GNU_SOURCE
#define LUA_CORE

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lua.h"

#define GRAIN 16
#define MAX_SMALL 512
#define PAGE_BYTES ((size_t)16 << 10)
#define CHUNK_BYTES ((size_t)1 << 20)
/* Chunks that hold no block are unmapped once there are more of them than this, and than others. */
#define KEPT_CHUNKS 4

#define classof(size) (((size) + GRAIN - 1) / GRAIN)
#define roundeddown(p, size) ((void *)((uintptr_t)(p) & ~((size) - 1)))

typedef struct Block {
  struct Block *next;
} Block;

/* A member of a circular list. */
typedef struct Link {
  struct Link *previous, *next;
} Link;

/* The head of each page. The first page of a chunk also keeps the chunk's part. */
typedef struct Page {
  Link link; /* in its class's list while it has room, in the empty list while unused */
  Block *free;
  unsigned int used;
  unsigned int untouched; /* the offset of the first block that was never handed out */
  Link chunklink;
  unsigned int pagesinuse, pagesmade;
} Page;

#define FIRST_BLOCK (classof(sizeof(Page)) * GRAIN)
#define chunkof(page) ((Page *)roundeddown(page, CHUNK_BYTES))
#define linkedchunk(link) ((Page *)((char *)(link) - offsetof(Page, chunklink)))

typedef struct Heap {
  Link withroom[classof(MAX_SMALL) + 1];
  Link empty, chunks; /* the newest chunk is first */
  size_t nchunks, nidlechunks;
  void *state; /* the block whose release ends the heap */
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

static Page *newchunk(Heap *heap) {
  char *raw = mmap(NULL, 2 * CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *chunk = roundeddown(raw + CHUNK_BYTES, CHUNK_BYTES);
  if (raw == MAP_FAILED) return NULL;
  munmap(raw, chunk - raw);
  if (chunk < raw + CHUNK_BYTES) munmap(chunk + CHUNK_BYTES, raw + CHUNK_BYTES - chunk);
  insertafter(&heap->chunks, &((Page *)chunk)->chunklink);
  heap->nchunks++;
  heap->nidlechunks++;
  return (Page *)chunk;
}

static Page *takepage(Heap *heap) {
  Page *page = (Page *)heap->empty.next, *chunk = linkedchunk(heap->chunks.next);
  if (&page->link != &heap->empty)
    unlink_(&page->link);
  else {
    if (heap->nchunks == 0 || chunk->pagesmade == CHUNK_BYTES / PAGE_BYTES) chunk = newchunk(heap);
    if (chunk == NULL) return NULL;
    page = (Page *)((char *)chunk + PAGE_BYTES * chunk->pagesmade++);
  }
  if (chunkof(page)->pagesinuse++ == 0) heap->nidlechunks--;
  page->free = NULL;
  page->untouched = FIRST_BLOCK;
  return page;
}

static void releasepage(Heap *heap, Page *page) {
  Page *chunk = chunkof(page);
  unlink_(&page->link);
  insertafter(&heap->empty, &page->link);
  if (--chunk->pagesinuse > 0 || ++heap->nidlechunks <= KEPT_CHUNKS + heap->nchunks / 2) return;
  while (chunk->pagesmade > 0) unlink_((Link *)((char *)chunk + PAGE_BYTES * --chunk->pagesmade));
  unlink_(&chunk->chunklink);
  heap->nchunks--;
  heap->nidlechunks--;
  munmap(chunk, CHUNK_BYTES);
}

static void *allocate(Heap *heap, size_t size) {
  Link *list;
  Page *page;
  Block *block;
  if (size > MAX_SMALL) return malloc(size);
  size = classof(size) * GRAIN;
  list = &heap->withroom[size / GRAIN];
  if (luai_unlikely(list->next == list)) {
    if ((page = takepage(heap)) == NULL) return NULL;
    insertafter(list, &page->link);
  }
  page = (Page *)list->next;
  if ((block = page->free) != NULL)
    page->free = block->next;
  else {
    block = (Block *)((char *)page + page->untouched);
    page->untouched += size;
  }
  page->used++;
  if (page->free == NULL && page->untouched + size > PAGE_BYTES) unlink_(&page->link);
  return block;
}

static void destroy(Heap *heap) {
  while (heap->chunks.next != &heap->chunks) {
    Page *chunk = linkedchunk(heap->chunks.next);
    unlink_(&chunk->chunklink);
    munmap(chunk, CHUNK_BYTES);
  }
  free(heap);
}

static void release(Heap *heap, void *pointer, size_t size) {
  Page *page = roundeddown(pointer, PAGE_BYTES);
  Block *block = pointer;
  if (size > MAX_SMALL) {
    int last = pointer == heap->state;
    free(pointer);
    if (last) destroy(heap);
    return;
  }
  block->next = page->free;
  page->free = block;
  if (--page->used == 0)
    releasepage(heap, page);
  else if (page->link.next == &page->link) /* it was full */
    insertafter(heap->withroom[classof(size)].previous, &page->link);
}

static void *reallocate(void *ud, void *old, size_t oldsize, size_t size) {
  Heap *heap = ud;
  void *new = NULL;
  if (old == NULL) return size > 0 ? allocate(heap, size) : NULL;
  if (size > 0) {
    if (oldsize > MAX_SMALL && size > MAX_SMALL) return realloc(old, size);
    if (classof(oldsize) == classof(size)) return old;
    if ((new = allocate(heap, size)) == NULL) return NULL;
    memcpy(new, old, size < oldsize ? size : oldsize);
  }
  release(heap, old, oldsize);
  return new;
}

lua_State *luaJ_newstate(void) {
  Heap *heap = calloc(1, sizeof(Heap));
  lua_State *L;
  size_t i;
  if (heap == NULL) return NULL;
  for (i = 0; i <= classof(MAX_SMALL); i++) initlist(&heap->withroom[i]);
  initlist(&heap->empty);
  initlist(&heap->chunks);
  if ((L = lua_newstate(reallocate, heap)) == NULL)
    destroy(heap);
  else
    heap->state = lua_getextraspace(L); /* the start of the state's block */
  return L;
}
