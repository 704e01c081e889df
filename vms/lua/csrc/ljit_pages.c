/*
** Gives pages to size classes, and finds other uses for sparse ones.
**
** A page of a class has its own free list, which keeps objects of one age close together and lets
** an empty page serve any class. The class takes over one page's list at a time.
**
** A few survivors could pin many pages of a class that the program no longer uses. So before the
** heap grows, such pages are shared: their free blocks become holes, which any class can cut again,
** and which medium blocks can fill. A page may thus hold blocks of other sizes than its class's.
** Those become holes when they are freed.
*/

#include "ljit_heap.h"

/* A page is sparse when no more than this is taken. */
#define SPARSE_GRAINS (LUAJ_PAGEGRAINS * 2 / 3)
/* Holes are cut into blocks this much at a time, so that a rare class touches little. */
#define BATCH_GRAINS 256
/* Each class has a bin of its own. The bins of longer holes are this far apart. */
#define BIN_GRAINS 32

#define firstpage(list) (luaJ_isempty(list) ? NULL : (Page *)(list)->next)

static int binofhole(int grains) {
  int largest = LUAJ_NUMCLASSES - 1;
  int bin = grains <= largest ? grains : largest + (grains - largest) / BIN_GRAINS;
  return bin < LUAJ_NUMBINS ? bin : LUAJ_NUMBINS - 1;
}

static void unlistpage(Pages *pages, Page *page) {
  pages->nsparse[page->class] -= page->issparse;
  pages->allsparse -= page->issparse;
  page->issparse = 0;
  luaJ_unlink(&page->link);
}

void luaJ_sharepage(Pages *pages, Page *page) {
  int bin;
  unlistpage(pages, page);
  for (; page->free != NULL; page->free = page->free->next) luaJ_makehole(page, page->free, page->class);
  page->class = 0;
  page->floor = page->taken - page->taken / 4; /* its holes are then measured again */
  bin = binofhole(luaJ_longesthole(page));
  luaJ_moveafter(&pages->shared[bin], &page->link);
  pages->filledbins |= (uint64_t)1 << bin;
}

/* The shared page whose longest hole fits best, or null. */
static Page *findshared(Pages *pages, int grains) {
  int least = binofhole(grains - 1) + 1;
  while (pages->filledbins >> least != 0) {
    int bin = least + __builtin_ctzll(pages->filledbins >> least);
    if (!luaJ_isempty(&pages->shared[bin])) return firstpage(&pages->shared[bin]);
    pages->filledbins ^= (uint64_t)1 << bin;
  }
  return NULL;
}

/* Shares sparse pages until one has the hole. Unless it is urgent, a few are left to their classes. */
static Page *sharesparse(Pages *pages, int grains, int isurgent) {
  size_t kept = isurgent ? 0 : LUAJ_KEPTPAGES / 2 + pages->chunks.ninuse / 16;
  Page *page;
  while ((page = findshared(pages, grains)) == NULL && pages->allsparse > kept) {
    int class, sparsest = 0;
    for (class = 1; class < LUAJ_NUMCLASSES; class++)
      if (pages->nsparse[class] > pages->nsparse[sparsest]) sparsest = class;
    luaJ_sharepage(pages, (Page *)pages->sparse[sparsest].previous);
  }
  return page;
}

static Page *newpage(Pages *pages, int residency) {
  Page *page = luaJ_takepage(&pages->chunks, residency);
  if (page != NULL) luaJ_clearpage(page);
  return page;
}

/* Finds a page with room for a class. It tries first what adds least to the process's memory. */
static Page *findpage(Pages *pages, int class) {
  Page *page = firstpage(&pages->dense[class]);
  if (page == NULL) page = firstpage(&pages->sparse[class]);
  if (page != NULL) return page;
  page = findshared(pages, class);
  if (page == NULL) page = newpage(pages, LUAJ_RESIDENT);
  if (page == NULL) page = sharesparse(pages, class, 0);
  if (page == NULL) page = newpage(pages, LUAJ_PURGED);
  if (page == NULL) page = sharesparse(pages, class, 1);
  if (page != NULL) {
    page->class = class;
    page->maycut = 1;
  }
  return page;
}

/* Takes some of the blocks that a page has for its class. There may be none. */
static FreeBlock *takeblocks(Pages *pages, Page *page) {
  FreeBlock *blocks = page->free;
  if (blocks == NULL) blocks = luaJ_cutblocks(page, page->class, BATCH_GRAINS / page->class);
  page->free = NULL;
  page->taken = page->cut;
  unlistpage(pages, page);
  if (page->maycut) {
    page->floor = 0;
    luaJ_moveafter(&pages->dense[page->class], &page->link);
  } else if (page->taken <= SPARSE_GRAINS)
    luaJ_sharepage(pages, page); /* its holes suit smaller classes only */
  else
    page->floor = page->taken;
  return blocks;
}

/* Moves a page whose 'taken' has fallen to its 'floor' to the list where it now belongs. */
static void relistpage(Pages *pages, Page *page) {
  unlistpage(pages, page);
  if (page->taken == 0)
    luaJ_returnpage(&pages->chunks, page);
  else if (page->class == 0)
    luaJ_sharepage(pages, page);
  else if (page->taken > SPARSE_GRAINS) {
    page->floor = SPARSE_GRAINS;
    luaJ_moveafter(pages->dense[page->class].previous, &page->link);
  } else {
    page->floor = 0;
    page->issparse = 1;
    pages->nsparse[page->class]++;
    pages->allsparse++;
    luaJ_moveafter(pages->sparse[page->class].previous, &page->link);
  }
}

/* The structure must be zeroed already. */
void luaJ_initpages(Pages *pages) {
  int i;
  for (i = 0; i < LUAJ_NUMCLASSES; i++) {
    luaJ_initlist(&pages->dense[i]);
    luaJ_initlist(&pages->sparse[i]);
  }
  for (i = 0; i < LUAJ_NUMBINS; i++) luaJ_initlist(&pages->shared[i]);
  luaJ_initchunks(&pages->chunks);
}

void *luaJ_newsmall(Pages *pages, int class) {
  FreeBlock *block = pages->lists.ofclass[class];
  while (block == NULL) {
    Page *page = findpage(pages, class);
    if (page == NULL) return NULL;
    block = takeblocks(pages, page);
  }
  pages->lists.ofclass[class] = block->next;
  return block;
}

/* Gives null if no page that is in use has a hole for it. */
void *luaJ_newmedium(Pages *pages, int grains, int isurgent) {
  Page *page = sharesparse(pages, grains, isurgent);
  void *block;
  if (page == NULL) return NULL;
  block = luaJ_cutblocks(page, grains, 1);
  luaJ_sharepage(pages, page);
  return block;
}

/* Frees a block, or the end of one. */
void luaJ_freepaged(Pages *pages, void *block, int grains) {
  Page *page = luaJ_pageof(block);
  if (grains == page->class) {
    ((FreeBlock *)block)->next = page->free;
    page->free = block;
  } else
    luaJ_makehole(page, block, grains);
  if ((page->taken -= grains) <= page->floor) relistpage(pages, page);
}

/* Gives an empty page, or null. Only the caller cuts blocks from it, until it shares the page. */
Page *luaJ_reservepage(Pages *pages) {
  Page *page = newpage(pages, LUAJ_RESIDENT);
  if (page == NULL) page = newpage(pages, LUAJ_PURGED);
  if (page != NULL) page->floor = -1;
  return page;
}
