/* Lua and the JIT's routines as one translation unit, so that calls between them can be inlined. */

#include "ltable.h"

/* The interpreter is too large for the C compiler to inline these of its own accord. */
#define luaJ_inline inline __attribute__((always_inline))
luaJ_inline const TValue *luaH_getshortstr(Table *t, TString *key);
luaJ_inline const TValue *luaH_getstr(Table *t, TString *key);
static luaJ_inline Node *mainpositionTV(const Table *t, const TValue *key);

luaJ_inline void *luaM_malloc_(lua_State *L, size_t size, int tag);
luaJ_inline const TValue *luaH_getint(Table *t, lua_Integer key);
static luaJ_inline int placename(Table *t, TString *key, const TValue *v);

/* A sweep calls these for each object. */
luaJ_inline void luaH_free(lua_State *L, Table *t);
luaJ_inline void luaM_free_(lua_State *L, void *block, size_t osize);
luaJ_inline unsigned int luaH_realasize(const Table *t);

/* Most arrays are small, and grow one doubling at a time. */
luaJ_inline int luaJ_trygrowarray(lua_State *L, Table *t, const TValue *key);
luaJ_inline int luaJ_growarray(lua_State *L, Table *t, const TValue *key);
luaJ_inline TValue *luaJ_resizearray(lua_State *L, Table *t, unsigned int oldsize, unsigned int size);

/* Each coroutine switch and most library calls make several of these, which do little. */
luaJ_inline int lua_checkstack(lua_State *L, int n);
luaJ_inline void lua_xmove(lua_State *from, lua_State *to, int n);
luaJ_inline lua_State *lua_tothread(lua_State *L, int idx);
luaJ_inline void *lua_touserdata(lua_State *L, int idx);
luaJ_inline int lua_type(lua_State *L, int idx);
luaJ_inline int luaJ_run(lua_State *L, CallInfo *ci);
luaJ_inline CallInfo *luaJ_pushcframe(lua_State *L, StkId func, int nresults);

/* build.rs generates these: an #include of each C file, and the checks of src/abi/. */
#include "ljit_files.h"
#include "ljit_abicheck.h"
