/*
** Checks what the collector relies on, for each object that it has not found dead:
**
** - Each value has a tag that belongs in its place, and its object is of that type, and is neither
**   freed nor dead. That holds for a whole stack, since a frame can grow over what lies above it.
** - While marking, no black object refers to a white one.
** - In the generational mode, a minor collection visits each old object that refers to a young one.
** - Frames and open upvalues lie in order within their stack.
*/

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "checked.h"
#include "ldebug.h"
#include "lfunc.h"
#include "lgc.h"
#include "ltable.h"
#include "ltm.h"

l_noret heapfault(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("heap check: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  abort();
}

/* The object whose references are being checked. */
typedef struct Holder {
  global_State *g;
  GCObject *o;
} Holder;

static l_noret fault(Holder h, const char *part, const char *problem) {
  heapfault("%s: %s of %s %p", problem, part, ttypename(novariant(h.o->tt)), (void *)h.o);
}

/*
** A minor collection visits an old object only while it is gray, touched or newly old. A newly old
** one gets a single visit, which is too few for an object that is new now, except that the visit
** leaves a thread gray for good.
*/
static int outlivesvisits(GCObject *holder, GCObject *o) {
  if (isgray(holder) || isold(o)) return 0;
  if (getage(holder) == G_OLD) return 1;
  if (holder->tt == LUA_VTHREAD) return 0;
  return getage(o) == G_NEW && (getage(holder) == G_OLD1 || getage(holder) == G_TOUCHED2);
}

static void checkobject(Holder h, const char *part, void *object, int type) {
  GCObject *o = object;
  if (o == NULL) return;
  if (o->tt == POISON) fault(h, part, "freed object");
  if (novariant(o->tt) != type) fault(h, part, "object of another type");
  if (isdead(h.g, o)) fault(h, part, "dead object");
  if (h.g->gckind == KGC_GEN) {
    if (outlivesvisits(h.o, o)) fault(h, part, "missed barrier, old to young");
  } else if (keepinvariant(h.g) && isblack(h.o) && iswhite(o))
    fault(h, part, "missed barrier, black to white");
}

static void checkvalue(Holder h, const char *part, const TValue *v) {
  switch (rawtt(v)) {
    case LUA_VNIL: case LUA_VFALSE: case LUA_VTRUE: case LUA_VNUMINT: case LUA_VNUMFLT:
    case LUA_VLIGHTUSERDATA: case LUA_VLCF:
      return;
    case ctb(LUA_VSHRSTR): case ctb(LUA_VLNGSTR): case ctb(LUA_VTABLE): case ctb(LUA_VLCL):
    case ctb(LUA_VCCL): case ctb(LUA_VUSERDATA): case ctb(LUA_VTHREAD):
      checkobject(h, part, val_(v).gc, ttype(v));
      if (val_(v).gc != NULL && righttt(v)) return;
  }
  fault(h, part, "bad tag");
}

static void checktable(Holder h, Table *t) {
  unsigned int i, size = luaH_realasize(t);
  Node *n, *end = t->node + sizenode(t);
  checkobject(h, "metatable", t->metatable, LUA_TTABLE);
  for (i = 0; i < size; i++)
    if (rawtt(&t->array[i]) != LUA_VEMPTY) checkvalue(h, "element", &t->array[i]);
  for (n = t->node; n < end; n++) {
    TValue key = {keyval(n), keytt(n)};
    if (rawtt(gval(n)) == LUA_VEMPTY || rawtt(gval(n)) == LUA_VNIL) continue;
    if (keyisnil(n)) fault(h, "key", "bad tag");
    checkvalue(h, "key", &key);
    if (keyisshrstr(n) && n->u.jitstamp != luaJ_stampof(keystrval(n))) fault(h, "key", "wrong stamp");
    checkvalue(h, "field", gval(n));
  }
}

static void checkproto(Holder h, Proto *p) {
  int i;
  checkobject(h, "source", p->source, LUA_TSTRING);
  for (i = 0; i < p->sizek; i++) checkvalue(h, "constant", &p->k[i]);
  for (i = 0; i < p->sizep; i++) checkobject(h, "child", p->p[i], LUA_TPROTO);
  for (i = 0; i < p->sizeupvalues; i++) checkobject(h, "name", p->upvalues[i].name, LUA_TSTRING);
  for (i = 0; i < p->sizelocvars; i++) checkobject(h, "name", p->locvars[i].varname, LUA_TSTRING);
}

static void checkframe(Holder h, lua_State *L, CallInfo *ci) {
  Proto *p;
  if (ci->previous->next != ci) fault(h, "frame", "broken link");
  if (ci->func.p <= ci->previous->func.p || ci->func.p >= L->top.p ||
      ci->top.p <= ci->func.p || ci->top.p > L->stack_last.p + EXTRA_STACK)
    fault(h, "frame", "out of place");
  if (!isLua(ci)) return;
  if (!ttisLclosure(s2v(ci->func.p))) fault(h, "frame", "no Lua function");
  p = ci_func(ci)->p;
  if (ci->u.l.savedpc < p->code || ci->u.l.savedpc > p->code + p->sizecode)
    fault(h, "frame", "pc outside its function");
  if (ci->top.p < ci->func.p + 1 + p->maxstacksize) fault(h, "frame", "too few slots");
}

static void checkthread(Holder h, lua_State *L) {
  StkId slot, above = L->top.p;
  CallInfo *ci;
  UpVal *uv;
  if (L->stack.p == NULL) return; /* it is being made */
  if (L->top.p < L->stack.p || L->top.p > L->stack_last.p + EXTRA_STACK)
    fault(h, "top", "out of place");
  for (slot = L->stack.p; slot < L->stack_last.p + EXTRA_STACK; slot++)
    checkvalue(h, slot < L->top.p ? "slot" : "slot above the top", s2v(slot));
  for (ci = L->ci; ci != NULL && ci != &L->base_ci; ci = ci->previous) checkframe(h, L, ci);
  for (uv = L->openupval; uv != NULL; above = uplevel(uv), uv = uv->u.open.next) {
    checkobject(h, "open upvalue", uv, LUA_TUPVAL);
    if (!upisopen(uv) || uplevel(uv) < L->stack.p || uplevel(uv) >= above)
      fault(h, "open upvalue", "out of place");
  }
}

static void checkreferences(Holder h) {
  GCObject *o = h.o;
  int i;
  switch (o->tt) {
    case LUA_VSHRSTR: case LUA_VLNGSTR: break;
    case LUA_VTABLE: checktable(h, gco2t(o)); break;
    case LUA_VPROTO: checkproto(h, gco2p(o)); break;
    case LUA_VTHREAD: checkthread(h, gco2th(o)); break;
    case LUA_VUPVAL:
      /* The value of an open one is a slot of its thread. */
      if (!upisopen(gco2upv(o))) checkvalue(h, "value", gco2upv(o)->v.p);
      break;
    case LUA_VLCL:
      checkobject(h, "prototype", gco2lcl(o)->p, LUA_TPROTO);
      for (i = 0; i < gco2lcl(o)->nupvalues; i++)
        checkobject(h, "upvalue", gco2lcl(o)->upvals[i], LUA_TUPVAL);
      break;
    case LUA_VCCL:
      for (i = 0; i < gco2ccl(o)->nupvalues; i++) checkvalue(h, "upvalue", &gco2ccl(o)->upvalue[i]);
      break;
    case LUA_VUSERDATA:
      checkobject(h, "metatable", gco2u(o)->metatable, LUA_TTABLE);
      for (i = 0; i < gco2u(o)->nuvalue; i++) checkvalue(h, "user value", &gco2u(o)->uv[i].uv);
      break;
    default: heapfault("bad tag: object %p in the collector's lists", (void *)o);
  }
}

void checkheap(global_State *g) {
  GCObject *lists[] = {g->allgc, g->finobj, g->tobefnz}, *o;
  size_t i;
  for (i = 0; i < sizeof(lists) / sizeof(*lists); i++)
    for (o = lists[i]; o != NULL; o = o->next)
      if (!isdead(g, o)) checkreferences((Holder){g, o});
}
