/* Lua and the JIT's routines as one translation unit, so that calls between them can be inlined. */

#include "ltable.h"

/* The interpreter is too large for the C compiler to inline these of its own accord. */
#define luaJ_inline inline __attribute__((always_inline))
luaJ_inline const TValue *luaH_getshortstr(Table *t, TString *key);
luaJ_inline const TValue *luaH_getstr(Table *t, TString *key);
static luaJ_inline Node *mainpositionTV(const Table *t, const TValue *key);

#include "lapi.c"
#include "lcode.c"
#include "lctype.c"
#include "ldebug.c"
#include "ldo.c"
#include "ldump.c"
#include "lfunc.c"
#include "lgc.c"
#include "llex.c"
#include "lmem.c"
#include "lobject.c"
#include "lopcodes.c"
#include "lparser.c"
#include "lstate.c"
#include "lstring.c"
#include "ltable.c"
#include "ltm.c"
#include "lundump.c"
#include "lvm.c"
#include "lzio.c"

#include "lauxlib.c"
#include "lbaselib.c"
#include "lcorolib.c"
#include "ldblib.c"
#include "linit.c"
#include "liolib.c"
#include "lmathlib.c"
#include "loadlib.c"
#include "loslib.c"
#include "lstrlib.c"
#include "ltablib.c"
#include "lutf8lib.c"

#include "ljit_alloc.c"
#include "ljit_chunks.c"
#include "ljit_describe.c"
#include "ljit_enter.c"
#include "ljit_general.c"
#include "ljit_holes.c"
#include "ljit_leaf.c"
#include "ljit_module.c"
#include "ljit_objects.c"
#include "ljit_pages.c"
#include "ljit_sequence.c"
#include "ljit_state.c"
#include "ljit_string.c"
#include "ljit_table.c"
#include "ljit_watch.c"

/* build.rs generates this. It fails the build if src/abi/ disagrees with the C definitions. */
#include "ljit_abicheck.h"
