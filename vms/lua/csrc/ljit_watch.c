/* Tells the JIT of writes that may change what compiled code takes for a constant. */

#include "ldebug.h"
#include "lfunc.h"
#include "ltable.h"

#define maybewatched(key) ((key)->marked & LUAJ_WATCHEDKEY)

void luaJ_keychanges(global_State *g, lua_State *L, Table *t, TString *key) {
  if (maybewatched(key)) jitd_lua_changed(g->jit, L, t, key);
}

void luaJ_slotchanges(global_State *g, lua_State *L, Table *t, const TValue *slot, const TValue *v) {
  const Node *n = nodefromval(slot);
  int same = rawtt(slot) == rawtt(v) && val_(slot).i == val_(v).i;
  if (!same && t->node <= n && n < t->node + sizenode(t) && keyisshrstr(n))
    luaJ_keychanges(g, L, t, keystrval(n));
}

void luaJ_upvalchanges(lua_State *L, UpVal *uv) {
  if (uv->watch == LUAJ_CONSTANT) jitd_lua_changed(G(L)->jit, L, uv, NULL);
  uv->watch = LUAJ_WRITTEN;
}

/* The metatable of a whole type is named by the place that holds it. */
void luaJ_willsetmetatable(lua_State *L, const TValue *o, Table *mt) {
  global_State *g = G(L);
  if (ttistable(o)) {
    if (luaJ_iswatched(hvalue(o)) && hvalue(o)->metatable != mt)
      jitd_lua_changed(g->jit, L, hvalue(o), NULL);
  } else if (!ttisfulluserdata(o))
    jitd_lua_changed(g->jit, L, &g->mt[ttype(o)], NULL);
}

void luaJ_willsetlocal(lua_State *L, CallInfo *ci, StkId local) {
  UpVal *uv;
  if (isLua(ci)) jitd_lua_debug_write(G(L)->jit, ci_func(ci)->p);
  for (uv = L->openupval; uv != NULL; uv = uv->u.open.next)
    if (uplevel(uv) == local) luaJ_willsetupval(L, uv);
}

/* Whether a store must take the general case, because it would invalidate code. */
ptrdiff_t luaJ_iswatchedkey(lua_State *L, Table *t, TString *key) {
  return luaJ_iswatched(t) && maybewatched(key) && jitd_lua_is_watched(G(L)->jit, t, key);
}
