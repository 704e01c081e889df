/*
** A Lua that collects at every chance, and aborts at the first sign of a damaged heap.
*/

#ifndef checked_h
#define checked_h

#include "lstate.h"

/* Fills freed blocks and new ones. It is no tag, and a word of it is no address. */
#define POISON 0xDB

/* blocks.c. Makes the nth allocation from now fail, or with zero, none. */
LUAI_FUNC void refuseallocation(int n);

/* check.c */
LUAI_FUNC void checkheap(global_State *g);
LUAI_FUNC l_noret heapfault(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* collect.c */
typedef struct Tally {
  lua_Integer steps, minors, emergencies;
} Tally;

LUAI_FUNC void startcollecting(void);
LUAI_FUNC int hasemergencies(void);
LUAI_FUNC Tally collections(void);
LUAI_FUNC int onein(unsigned int n);

#endif
