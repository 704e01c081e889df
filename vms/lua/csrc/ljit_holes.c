/*
** The bitmap of a page's free space. A hole is a run of grains that are in no block, so freed
** neighbours merge, and blocks of any size can be cut between those that are still in use.
*/

#include <string.h>

#include "ljit_heap.h"

/* The first block starts a cache line, so that no table of 64 bytes straddles two. */
#define HEAD_GRAINS ((int)((sizeof(Page) + 63) / 64 * 64 / LUAJ_GRAIN))

static void flipgrains(Page *page, unsigned int first, unsigned int count) {
  while (count > 0) {
    unsigned int shift = first % 64, n = count < 64 - shift ? count : 64 - shift;
    page->holes[first / 64] ^= UINT64_MAX >> (64 - n) << shift;
    first += n;
    count -= n;
  }
}

/* The first grain from 'first' on that is in a hole, or that is not. Failing that, the page's end. */
static int findgrain(const Page *page, unsigned int first, int inhole) {
  for (; first < LUAJ_PAGEGRAINS; first = (first | 63) + 1) {
    uint64_t word = page->holes[first / 64], matches = (inhole ? word : ~word) >> first % 64;
    if (matches != 0) return first + __builtin_ctzll(matches);
  }
  return LUAJ_PAGEGRAINS;
}

/* Makes a page that is one hole, of no class and on no list. */
void luaJ_clearpage(Page *page) {
  memset(page, 0, offsetof(Page, holes));
  memset(page->holes, 0xFF, sizeof(page->holes));
  flipgrains(page, 0, HEAD_GRAINS);
  luaJ_initlist(&page->link);
}

void luaJ_makehole(Page *page, void *block, int grains) {
  flipgrains(page, (unsigned int)((char *)block - (char *)page) / LUAJ_GRAIN, grains);
  page->cut -= grains;
  page->maycut = 1;
}

int luaJ_longesthole(const Page *page) {
  int start, end = 0, longest = 0;
  while ((start = findgrain(page, end, 1)) < LUAJ_PAGEGRAINS) {
    end = findgrain(page, start, 0);
    if (end - start > longest) longest = end - start;
  }
  return longest;
}

/* Takes up to 'most' blocks out of the holes, and gives them as a list in ascending order. */
FreeBlock *luaJ_cutblocks(Page *page, int grains, int most) {
  FreeBlock *first, **last = &first;
  int start, end = 0;
  while (most > 0 && (start = findgrain(page, end, 1)) < LUAJ_PAGEGRAINS) {
    char *block = (char *)page + start * LUAJ_GRAIN;
    int count;
    end = findgrain(page, start, 0);
    count = (end - start) / grains < most ? (end - start) / grains : most;
    flipgrains(page, start, count * grains);
    page->cut += count * grains;
    page->taken += count * grains;
    for (most -= count; count > 0; count--, block += grains * LUAJ_GRAIN) {
      *last = (FreeBlock *)block;
      last = &(*last)->next;
    }
  }
  *last = NULL;
  page->maycut = most == 0;
  return first;
}
