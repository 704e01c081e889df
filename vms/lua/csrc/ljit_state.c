/* Opens and closes states, and sets up the fields that lua.patch adds to them and to prototypes. */

#include <stdlib.h>

#include "lauxlib.h"

_Thread_local JitThread luaJ_thread;

/* The 'jitentry' of a function with no compiled code: it has the interpreter start the call. */
ptrdiff_t luaJ_uncompiled(void) { return LUAJ_START; }

/* Whether this is jitd-lua, and no program that embeds Lua. */
static _Atomic int isstandalone;

void luaJ_standalone(void) { isstandalone = 1; }

lua_State *luaJ_newauxstate(lua_Alloc stock) { return luaJ_newstate(stock, isstandalone); }

/* String buffers go through the allocator too, which can free unused pages to make room. */
void *luaJ_resizebox(lua_State *L, void *old, size_t oldsize, size_t size) {
  return luaJ_reallocate(G(L), old, oldsize, size);
}

void luaJ_initstate(global_State *g) {
  g->jit = NULL;
  g->jitstacklimit = NULL;
  g->jitthread = SIZE_MAX;
  memset(g->jitcharacters, 0, sizeof(g->jitcharacters));
  g->jitnames[LUAJ_EMPTY] = NULL;
  g->jitfirstcountdown = INT_MAX;
  g->jitremaining = 0;
  g->jitsideeffects = g->jitinlinesize = g->jitminors = 0;
  g->jitfreelists = NULL;
  g->jitstock = NULL;
  g->jittrail = g->jitsweep = NULL;
  g->jitstraystart = g->jitstrayspan = g->jitstrays = g->jitoutside = 0;
  g->jitcansink = g->jitpaces = g->jithasfinalizer = g->jitmeters = g->jitstamps = g->jitisexiting = 0;
  g->jitvirtualdebt = g->jitslack = 0;
  luaJ_openheap(g);
}

/* 'lua_newstate' has no parameter that could ask for a state with no JIT. */
static _Thread_local int wantsbarestate;

void luaJ_attach(global_State *g) {
  if (!wantsbarestate) jitd_lua_attach(g);
}

/* Makes a state with no JIT. The caller may attach one of its own. */
lua_State *luaJ_newbarestate(void) {
  lua_State *L;
  wantsbarestate = 1;
  L = luaL_newstate();
  wantsbarestate = 0;
  return L;
}

/* No Lua code runs after this, so there is no need to invalidate as the last objects are freed. */
void luaJ_closestate(global_State *g) {
  jitd_lua_close(g->jit);
  g->jit = NULL;
  free(g->jittrail);
}

/* Closes variables and runs finalizers. Only an allocator from 'lua_setallocf' could tell that no block is freed. */
void luaJ_closebeforeexit(lua_State *L) {
  G(L)->jitisexiting = G(L)->jitinlinesize != 0;
  lua_close(L);
}

void luaJ_willexit(lua_State *L) { jitd_lua_exiting(G(L)->jit); }

void luaJ_initproto(global_State *g, Proto *p) {
  p->jitcountdown = g->jitfirstcountdown;
  p->jitremaining = g->jitremaining;
  p->jitskipped = p->jitslots = p->jitframes = 0;
  p->nclosures = p->jitisassigned = 0;
  p->jitentry = (const void *)luaJ_uncompiled;
  p->jitdata = NULL;
  p->jitname = NULL;
}
