/*
** Leaf routines, which compiled code calls without writing back its frames. None raises an error,
** runs Lua code, collects or invalidates. Where it would have to, it changes nothing and returns a
** null pointer or LUAJ_FAILED. A TValue argument is passed by value, in two registers.
*/

#include <math.h>

#include "ldo.h"
#include "lfunc.h"
#include "ltable.h"
#include "lvm.h"

/* Longer chains of '__index' tables are left to the interpreter, which also finds cycles. */
#define MAX_INDEX_CHAIN 32
/* Growing a table beyond this may raise "table overflow", which needs the frames. */
#define MAX_LEAF_LOG_SIZE 28

/* Runs 'f' with no emergency collection, and tells whether it had the memory that it needed. */
static int tryallocating(lua_State *L, Pfunc f, void *argument) {
  int status;
  luaJ_withoutcollecting(G(L), status = luaD_rawrunprotected(L, f, argument));
  return status == LUA_OK;
}

struct NewTable {
  unsigned int narray, nhash;
  Table *result;
};

static void newtable(lua_State *L, void *argument) {
  struct NewTable *new = argument;
  Table *t = luaH_new(L);
  if (new->narray != 0 || new->nhash != 0) luaH_resize(L, t, new->narray, new->nhash);
  new->result = t;
}

Table *luaJ_newtable(lua_State *L, ptrdiff_t narray, ptrdiff_t nhash) {
  struct NewTable new = {cast_uint(narray), cast_uint(nhash), NULL};
  if (nhash >> MAX_LEAF_LOG_SIZE == 0) tryallocating(L, newtable, &new);
  return new.result;
}

struct NewClosure {
  Proto *p;
  LClosure *parent, *result;
  StkId base;
};

static void newclosure(lua_State *L, void *argument) {
  struct NewClosure *new = argument;
  LClosure *cl = luaF_newLclosure(L, new->p->sizeupvalues);
  int i;
  cl->p = new->p;
  for (i = 0; i < cl->nupvalues; i++) {
    const Upvaldesc *from = &cl->p->upvalues[i];
    cl->upvals[i] =
        from->instack ? luaF_findupval(L, new->base + from->idx) : new->parent->upvals[from->idx];
  }
  new->result = cl;
}

LClosure *luaJ_newclosure(lua_State *L, Proto *p, LClosure *parent, StkId base) {
  struct NewClosure new = {p, parent, NULL, base};
  tryallocating(L, newclosure, &new);
  return new.result;
}

ptrdiff_t luaJ_hasmetamethod(lua_State *L, Table *mt, ptrdiff_t event) {
  return fasttm(L, mt, (TMS)event) != NULL;
}

l_sinline const TValue *lookup(Table *t, const TValue *key) {
  return ttisshrstring(key) ? luaH_getshortstr(t, tsvalue(key)) : luaH_get(t, key);
}

/* Follows '__index' tables. The result is never one of the variants of nil. */
const TValue *luaJ_get(lua_State *L, Table *t, TValue key) {
  int depth;
  for (depth = 0; depth < MAX_INDEX_CHAIN; depth++) {
    const TValue *found = lookup(t, &key);
    if (!isempty(found)) return found;
    if ((found = fasttm(L, t->metatable, TM_INDEX)) == NULL) return &G(L)->nilvalue;
    if (!ttistable(found)) break;
    t = hvalue(found);
  }
  return NULL;
}

ptrdiff_t luaJ_lackskey(Table *t, TValue key) { return isempty(luaH_get(t, &key)); }

struct NewKey {
  Table *t;
  const TValue *key, *slot;
  TValue *v;
};

static void newkey(lua_State *L, void *argument) {
  struct NewKey *new = argument;
  luaH_finishset(L, new->t, new->key, new->slot, new->v);
}

static __attribute__((noinline)) ptrdiff_t store(lua_State *L, Table *t, TValue key, TValue v, int raw) {
  struct NewKey new = {t, &key, lookup(t, &key), &v};
  if (luaJ_iswatched(t) && ttisshrstring(&key) && luaJ_iswatchedkey(L, t, tsvalue(&key)))
    return LUAJ_FAILED;
  if (isempty(new.slot)) {
    if (!raw && fasttm(L, t->metatable, TM_NEWINDEX) != NULL) return LUAJ_FAILED;
    invalidateTMcache(t);
  }
  if (!isabstkey(new.slot)) {
    setobj2t(L, cast(TValue *, new.slot), &v);
  } else if (ttisshrstring(&key) && !ttisnil(&v) && luaJ_addname(L, t, tsvalue(&key), &v)) {
  } else if (ttisnil(&key) || (ttisfloat(&key) && isnan(fltvalue(&key))))
    return LUAJ_FAILED;
  else if (luaJ_hasfreenode(t))
    newkey(L, &new);
  else if (t->lsizenode >= MAX_LEAF_LOG_SIZE || t->alimit >> MAX_LEAF_LOG_SIZE != 0 ||
           !tryallocating(L, newkey, &new))
    return LUAJ_FAILED;
  luaC_barrierback(L, obj2gco(t), &v);
  return 0;
}

/* The most common new key follows a full array. It needs no lookup if the hash part has only names. */
ptrdiff_t luaJ_set(lua_State *L, Table *t, TValue key, TValue v) {
  if (!ttisinteger(&key) || ttisnil(&v) || fasttm(L, t->metatable, TM_NEWINDEX) != NULL ||
      !luaJ_trygrowarray(L, t, &key))
    return store(L, t, key, v, 0);
  setobj2t(L, &t->array[ivalue(&key) - 1], &v);
  luaC_barrierback(L, obj2gco(t), &v);
  return 0;
}

ptrdiff_t luaJ_rawset(lua_State *L, Table *t, TValue key, TValue v) { return store(L, t, key, v, 1); }

const TValue *luaJ_rawget(lua_State *L, Table *t, TValue key) {
  const TValue *found = luaH_get(t, &key);
  return isempty(found) ? &G(L)->nilvalue : found;
}

/* Fails if the table has a metatable already, is watched, or would get a finalizer. */
ptrdiff_t luaJ_setmetatable(lua_State *L, Table *t, Table *mt) {
  if (t->metatable != NULL || luaJ_iswatched(t) || fasttm(L, mt, TM_GC) != NULL) return LUAJ_FAILED;
  t->metatable = mt;
  luaC_objbarrier(L, t, mt);
  return 0;
}

static Table *metatableof(const TValue *v) {
  return ttistable(v) ? hvalue(v)->metatable : uvalue(v)->metatable;
}

ptrdiff_t luaJ_equal(lua_State *L, TValue a, TValue b) {
  if (luaV_rawequalobj(&a, &b)) return 1;
  if (rawtt(&a) != rawtt(&b) || !(ttistable(&a) || ttisfulluserdata(&a))) return 0;
  return fasttm(L, metatableof(&a), TM_EQ) || fasttm(L, metatableof(&b), TM_EQ) ? LUAJ_FAILED : 0;
}

ptrdiff_t luaJ_rawequal(TValue a, TValue b) { return luaV_rawequalobj(&a, &b); }

lua_Number luaJ_log(lua_Number x, lua_Number base) {
  return base == 2 ? log2(x) : base == 10 ? log10(x) : log(x) / log(base);
}

lua_Number luaJ_pow(lua_Number a, lua_Number b) { return luai_numpow(NULL, a, b); }

lua_Number luaJ_fmod(lua_Number a, lua_Number b) { return luaV_modf(NULL, a, b); }

void luaJ_fillnil(StkId from, StkId end) {
  for (; from < end; from++) setnilvalue(s2v(from));
}

/* Moves the values from 'from' up to 'end' down, and returns their number. If that is 0, stores a nil. */
ptrdiff_t luaJ_movedown(StkId to, StkId from, StkId end) {
  ptrdiff_t i, n = end - from;
  if (n == 0) setnilvalue(s2v(to));
  for (i = 0; i < n; i++) {
    val_(s2v(to + i)) = val_(s2v(from + i));
    settt_(s2v(to + i), rawtt(s2v(from + i)));
  }
  return n;
}
