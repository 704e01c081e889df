/* Lua and the JIT's routines as one translation unit, so that calls between them can be inlined. */

#include "ltable.h"

/* The interpreter is too large for the C compiler to inline these of its own accord. */
#define luaJ_inline inline __attribute__((always_inline))
luaJ_inline const TValue *luaH_getshortstr(Table *t, TString *key);
luaJ_inline const TValue *luaH_getstr(Table *t, TString *key);
static luaJ_inline Node *mainpositionTV(const Table *t, const TValue *key);

/* build.rs generates these: an #include of each C file, and the checks of src/abi/. */
#include "ljit_files.h"
#include "ljit_abicheck.h"
