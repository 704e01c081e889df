/*
** The routines of compiled code start no emergency collection: they fail, and leave it to the
** interpreter. So in the modes with emergencies, some of them run out of memory part of the way.
*/

#include "checked.h"
#include "ldo.h"
#include "ljit.h"

static int isshort(void) { return hasemergencies() && onein(8); }

static int runwithshortages(lua_State *L, Pfunc f, void *argument) {
  int status;
  if (isshort()) refuseallocation(1 + onein(2) + onein(2));
  status = luaD_rawrunprotected(L, f, argument);
  refuseallocation(0);
  return status;
}

#define luaD_rawrunprotected runwithshortages
#include "ljit_leaf.c"

#define luaJ_callalloc(...) (isshort() ? NULL : luaJ_callalloc(__VA_ARGS__))
#include "ljit_string.c"
