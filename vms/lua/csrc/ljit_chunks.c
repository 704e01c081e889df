/*
** Gets the allocator's pages from the system, and returns them.
**
** Pages are mapped in chunks of 64, or in parts of one. An unused page gives up its memory when there are too
** many. It keeps its address until its whole chunk is unused, since a process can have only so many
** mappings, or until something else has failed for lack of address space.
**
** A large heap asks for the kernel's huge pages, which save most of its page faults and TLB misses.
*/

#include <stdlib.h>
#include <sys/mman.h>

#include "ljit_heap.h"

/* Near a memory limit, each small block would otherwise cost a system call that fails. */
#define REQUESTS_PER_RETRY 4096

#define FIRST_MAPPING (4 * LUAJ_PAGEBYTES)
/* From this many pages in use on, a huge page that is mostly unused adds little. */
#define PAGES_FOR_HUGE (((size_t)16 << 20) / LUAJ_PAGEBYTES)

/* Each set has a bit for each of the chunk's pages. */
typedef struct Chunk {
  Link links[2];
  uint64_t unused[2], mapped;
  char *start;
  struct Chunk *nextinbucket;
} Chunk;

#define chunkoflink(link, residency) ((Chunk *)((link) - (residency)))
#define chunkstart(p) ((char *)((uintptr_t)(p) & ~(LUAJ_CHUNKBYTES - 1)))
#define pagebit(p) ((uint64_t)1 << ((uintptr_t)(p) % LUAJ_CHUNKBYTES / LUAJ_PAGEBYTES))
#define firstpageof(chunk, set) ((chunk)->start + __builtin_ctzll(set) * LUAJ_PAGEBYTES)
#define bytesofpages(set) (__builtin_popcountll(set) * LUAJ_PAGEBYTES)

/* The lowest run of neighbours in a set. */
static uint64_t firstrun(uint64_t set) { return set & ~(set + (set & -set)); }

/* The link to the chunk around an address, or else the end of its bucket. */
static Chunk **findchunk(Chunks *chunks, const void *address) {
  Chunk **link = &chunks->buckets[(uintptr_t)address / LUAJ_CHUNKBYTES % LUAJ_CHUNKBUCKETS];
  while (*link != NULL && (*link)->start != chunkstart(address)) link = &(*link)->nextinbucket;
  return link;
}

static void addunused(Chunks *chunks, Chunk *chunk, int residency, uint64_t set) {
  chunk->unused[residency] |= set;
  chunks->nunused[residency] += __builtin_popcountll(set);
  luaJ_moveafter(&chunks->withunused[residency], &chunk->links[residency]);
}

static void removeunused(Chunks *chunks, Chunk *chunk, int residency, uint64_t set) {
  chunks->nunused[residency] -= __builtin_popcountll(chunk->unused[residency] & set);
  if ((chunk->unused[residency] &= ~set) == 0) luaJ_unlink(&chunk->links[residency]);
}

/* The size is a power of two. */
static char *mapaligned(size_t size) {
  char *raw = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *start;
  if (raw == MAP_FAILED) return NULL;
  start = (char *)((uintptr_t)(raw + size) & ~(size - 1));
  munmap(raw, start - raw);
  if (start < raw + size) munmap(start + size, raw + size - start);
  return start;
}

/* Adds a newly mapped chunk or an aligned part of one, and tells whether it could. */
static int addpages(Chunks *chunks, char *start, size_t size) {
  uint64_t set = (UINT64_MAX >> (64 - size / LUAJ_PAGEBYTES)) * pagebit(start);
  Chunk **chunk = findchunk(chunks, start);
  if (*chunk == NULL) {
    if ((*chunk = calloc(1, sizeof(Chunk))) == NULL) {
      munmap(start, size);
      return 0;
    }
    (*chunk)->start = chunkstart(start);
    luaJ_initlist(&(*chunk)->links[LUAJ_RESIDENT]);
    luaJ_initlist(&(*chunk)->links[LUAJ_PURGED]);
  }
  (*chunk)->mapped |= set;
  addunused(chunks, *chunk, LUAJ_PURGED, set);
  return 1;
}

static int mappages(Chunks *chunks, size_t size) {
  char *start = mapaligned(size);
  size_t at, step = size < LUAJ_CHUNKBYTES ? size : LUAJ_CHUNKBYTES;
  int hasadded = 0;
  if (start == NULL) return 0;
  if (size == LUAJ_HUGEBYTES) madvise(start, size, MADV_HUGEPAGE);
  for (at = size; at > 0; at -= step) hasadded |= addpages(chunks, start + at - step, step);
  return hasadded;
}

/* A small heap doubles, since a process may have thousands of them. */
static size_t usualgrowth(const Chunks *chunks) {
  size_t size = FIRST_MAPPING;
  if (chunks->ninuse >= PAGES_FOR_HUGE) return LUAJ_HUGEBYTES;
  while (size < chunks->ninuse * LUAJ_PAGEBYTES && size < LUAJ_CHUNKBYTES) size *= 2;
  return size;
}

/* Near a limit on memory this maps two pages at a time, since malloc may never return what it takes. */
static void addfreshpages(Chunks *chunks) {
  if (chunks->untilretry > 0)
    chunks->untilretry--;
  else if (!mappages(chunks, usualgrowth(chunks)) && !mappages(chunks, 2 * LUAJ_PAGEBYTES))
    chunks->untilretry = REQUESTS_PER_RETRY;
}

/* Unmaps some of a chunk's pages, and frees its record with the last. */
static void unmappages(Chunks *chunks, Chunk *chunk, uint64_t set) {
  uint64_t run;
  for (; (run = firstrun(set)) != 0; set ^= run) {
    removeunused(chunks, chunk, LUAJ_RESIDENT, run);
    removeunused(chunks, chunk, LUAJ_PURGED, run);
    chunk->mapped ^= run;
    /* It fails in a process that has its most mappings. Only the addresses are lost then. */
    if (munmap(firstpageof(chunk, run), bytesofpages(run)) != 0)
      madvise(firstpageof(chunk, run), bytesofpages(run), MADV_DONTNEED);
  }
  chunks->untilretry = 0;
  if (chunk->mapped == 0) {
    *findchunk(chunks, chunk->start) = chunk->nextinbucket;
    free(chunk);
  }
}

void luaJ_initchunks(Chunks *chunks) {
  luaJ_initlist(&chunks->withunused[LUAJ_RESIDENT]);
  luaJ_initlist(&chunks->withunused[LUAJ_PURGED]);
}

void luaJ_freechunks(Chunks *chunks) {
  int i;
  for (i = 0; i < LUAJ_CHUNKBUCKETS; i++)
    while (chunks->buckets[i] != NULL) unmappages(chunks, chunks->buckets[i], chunks->buckets[i]->mapped);
}

/* Tells a block of a page from any other. */
int luaJ_ispaged(Chunks *chunks, const void *block) {
  const Chunk *chunk = *findchunk(chunks, block);
  return chunk != NULL && (chunk->mapped & pagebit(block)) != 0;
}

/* Gives a page with any contents, or null. A purged one may come from a new chunk. */
Page *luaJ_takepage(Chunks *chunks, int residency) {
  Chunk *chunk;
  char *page;
  if (residency == LUAJ_PURGED && chunks->nunused[LUAJ_PURGED] == 0) addfreshpages(chunks);
  if (chunks->nunused[residency] == 0) return NULL;
  chunk = chunkoflink(chunks->withunused[residency].next, residency);
  page = firstpageof(chunk, chunk->unused[residency]);
  removeunused(chunks, chunk, residency, pagebit(page));
  chunks->ninuse++;
  return (Page *)page;
}

/* The heap is likely to double before the next collection, so that many pages stay resident. */
void luaJ_returnpage(Chunks *chunks, Page *page) {
  addunused(chunks, *findchunk(chunks, page), LUAJ_RESIDENT, pagebit(page));
  chunks->ninuse--;
  luaJ_purgepages(chunks, 2 * LUAJ_KEPTPAGES + chunks->ninuse);
}

/* Purges the pages that have been unused the longest, until at most 'kept' are resident. */
void luaJ_purgepages(Chunks *chunks, size_t kept) {
  while (chunks->nunused[LUAJ_RESIDENT] > kept) {
    Chunk *chunk = chunkoflink(chunks->withunused[LUAJ_RESIDENT].previous, LUAJ_RESIDENT);
    uint64_t set = chunk->unused[LUAJ_RESIDENT], run;
    if ((set | chunk->unused[LUAJ_PURGED]) == chunk->mapped) {
      unmappages(chunks, chunk, chunk->mapped);
      continue;
    }
    removeunused(chunks, chunk, LUAJ_RESIDENT, set);
    addunused(chunks, chunk, LUAJ_PURGED, set);
    /* The kernel would otherwise fill the gaps again, to make a huge page. */
    if (chunk->mapped == UINT64_MAX) madvise(chunk->start, LUAJ_CHUNKBYTES, MADV_NOHUGEPAGE);
    for (; (run = firstrun(set)) != 0; set ^= run)
      madvise(firstpageof(chunk, run), bytesofpages(run), MADV_DONTNEED);
  }
}

/* Gives up the addresses of all unused pages, and tells whether there were any. */
int luaJ_unmapunused(Chunks *chunks) {
  int residency, hadany = chunks->nunused[LUAJ_RESIDENT] + chunks->nunused[LUAJ_PURGED] > 0;
  for (residency = LUAJ_RESIDENT; residency <= LUAJ_PURGED; residency++)
    while (chunks->nunused[residency] > 0) {
      Chunk *chunk = chunkoflink(chunks->withunused[residency].next, residency);
      unmappages(chunks, chunk, chunk->unused[LUAJ_RESIDENT] | chunk->unused[LUAJ_PURGED]);
    }
  return hadany;
}
