/* Materializes the virtual objects of compiled code. Nothing here can fail: see 'luaJ_refill'. */

#include <string.h>

#include "lfunc.h"

/* Allocates and links an object. NEW_OBJECT in src/runtime/host_ops.rs is the same steps as IR. */
GCObject *luaJ_newobject(global_State *g, int tt, size_t size) {
  FreeBlock **list = &g->jitfreelists->ofclass[luaJ_classof(size)];
  GCObject *o = (GCObject *)*list;
  if (l_likely(o != NULL))
    *list = (*list)->next;
  else
    o = luaJ_refill(g, tt, size);
  g->GCdebt += size;
  o->marked = luaC_white(g);
  o->tt = tt;
  o->next = g->allgc;
  return g->allgc = o;
}

/* Invalidates the code that sinks allocations, and makes running code exit at its next safepoint. */
void luaJ_stopallocating(global_State *g) {
  g->jitcansink = 0;
  g->jitvirtualdebt = LUAJ_MUSTPAUSE;
  jitd_lua_stopped_allocating(g->jit);
}

static UpVal *findupval(lua_State *L, StkId level) {
  UpVal **link = &L->openupval, *uv;
  for (; *link != NULL && uplevel(*link) >= level; link = &(*link)->u.open.next)
    if (uplevel(*link) == level) return *link;
  uv = (UpVal *)luaJ_newobject(G(L), LUA_VUPVAL, sizeof(UpVal));
  uv->v.p = s2v(level);
  uv->watch = LUAJ_UNWRITTEN;
  uv->u.open.previous = link;
  if ((uv->u.open.next = *link) != NULL) (*link)->u.open.previous = &uv->u.open.next;
  if (!isintwups(L)) {
    L->twups = G(L)->twups;
    G(L)->twups = L;
  }
  return *link = uv;
}

void luaJ_fillclosure(lua_State *L, LClosure *cl, Proto *p, LClosure *parent, StkId base) {
  int i;
  cl->p = p;
  cl->nupvalues = cast_byte(p->sizeupvalues);
  for (i = 0; i < p->sizeupvalues; i++) {
    const Upvaldesc *from = &p->upvalues[i];
    cl->upvals[i] = from->instack ? findupval(L, base + from->idx) : parent->upvals[from->idx];
  }
}
