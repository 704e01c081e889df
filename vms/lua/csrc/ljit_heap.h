/*
** What the allocator's files share. Each uses only those after it:
**
**   ljit_alloc.c   divides a state's blocks between the pages and its 'lua_Alloc'
**   ljit_pages.c   gives pages to size classes, and finds other uses for sparse ones
**   ljit_holes.c   keeps the bitmap of a page's free space
**   ljit_chunks.c  gets pages from the system, and returns them
*/

#ifndef ljit_heap_h
#define ljit_heap_h

#include "ljit_alloc.h"

#define LUAJ_CHUNKBYTES ((size_t)1 << 20)
#define LUAJ_HUGEBYTES ((size_t)2 << 20) /* the kernel's huge page */
#define LUAJ_CHUNKBUCKETS 512
/* So many unused pages stay in memory in any case. */
#define LUAJ_KEPTPAGES 256
/* A medium block is not small, but may lie in a hole of a page. */
#define LUAJ_MAXMEDIUM 8192
#define LUAJ_NUMBINS 64

static inline void luaJ_initlist(Link *list) { list->previous = list->next = list; }

static inline int luaJ_isempty(const Link *list) { return list->next == list; }

static inline void luaJ_unlink(Link *link) {
  link->previous->next = link->next;
  link->next->previous = link->previous;
  luaJ_initlist(link);
}

static inline void luaJ_moveafter(Link *place, Link *link) {
  luaJ_unlink(link);
  link->previous = place;
  link->next = place->next;
  place->next = link->next->previous = link;
}

/* An unused page is resident while it is still in memory, and purged if touching it would fault. */
enum { LUAJ_RESIDENT, LUAJ_PURGED };

typedef struct Chunks {
  struct Chunk *buckets[LUAJ_CHUNKBUCKETS]; /* by address */
  Link withunused[2];                       /* the chunks with a resident page; with a purged one */
  size_t nunused[2], ninuse;                /* pages */
  int untilretry;                           /* requests to refuse after a failed 'mmap' */
} Chunks;

typedef struct Pages {
  FreeLists lists;
  Link dense[LUAJ_NUMCLASSES], sparse[LUAJ_NUMCLASSES]; /* each class's pages that have room */
  size_t nsparse[LUAJ_NUMCLASSES], allsparse;
  Link shared[LUAJ_NUMBINS]; /* the pages of no class, by their longest hole */
  uint64_t filledbins;       /* a bit for each of those lists that may have a page */
  Chunks chunks;
} Pages;

/* ljit_chunks.c */
LUAI_FUNC void luaJ_initchunks(Chunks *chunks);
LUAI_FUNC void luaJ_freechunks(Chunks *chunks);
LUAI_FUNC int luaJ_ispaged(Chunks *chunks, const void *block);
LUAI_FUNC Page *luaJ_takepage(Chunks *chunks, int residency);
LUAI_FUNC void luaJ_returnpage(Chunks *chunks, Page *page);
LUAI_FUNC void luaJ_purgepages(Chunks *chunks, size_t kept);
LUAI_FUNC int luaJ_unmapunused(Chunks *chunks);

/* ljit_holes.c */
LUAI_FUNC void luaJ_clearpage(Page *page);
LUAI_FUNC void luaJ_makehole(Page *page, void *block, int grains);
LUAI_FUNC int luaJ_longesthole(const Page *page);
LUAI_FUNC FreeBlock *luaJ_cutblocks(Page *page, int grains, int most);

/* ljit_pages.c */
LUAI_FUNC void luaJ_initpages(Pages *pages);
LUAI_FUNC void *luaJ_newsmall(Pages *pages, int class);
LUAI_FUNC void *luaJ_newmedium(Pages *pages, int grains, int isurgent);
LUAI_FUNC void luaJ_freepaged(Pages *pages, void *block, int grains);
LUAI_FUNC Page *luaJ_reservepage(Pages *pages);
LUAI_FUNC void luaJ_sharepage(Pages *pages, Page *page);

#endif
