/* How tables start and grow, for the interpreter and compiled code alike. */

#include <string.h>

#include "lmem.h"
#include "ltable.h"

/* A larger array may be past Lua's own limit. */
#define MAX_QUICK_SIZE (1u << 26)

/* A larger table has its parts apart, since they would stay in its block when it has outgrown them. */
#define MAX_SMALL_PARTS (8 * sizeof(Node))

#define EMPTY_NODE ((Node){{{NULL}, LUA_VEMPTY, LUA_VNIL, 0, 0, {NULL}}})

/* Makes a table in one block, as compiled code does. It gives null if that is too large, or not at hand. */
Table *luaJ_newsmalltable(lua_State *L, int nelements, int nnodes) {
  global_State *g = G(L);
  size_t inside = (size_t)nelements * sizeof(TValue) + (size_t)nnodes * sizeof(Node);
  Table *t = inside <= MAX_SMALL_PARTS ? luaJ_popblock(g, sizeof(Table) + inside) : NULL;
  TValue *array;
  Node *nodes;
  int i;
  if (t == NULL) return NULL;
  array = (TValue *)(t + 1);
  nodes = (Node *)(array + nelements);
  *t = (Table){.next = g->allgc, .tt = LUA_VTABLE, .marked = luaC_white(g), .flags = cast_byte(maskflags),
               .alimit = nelements, .array = nelements > 0 ? array : NULL, .node = (Node *)luaJ_dummynode,
               .inside = inside};
  for (i = 0; i < nelements; i++) setempty(&array[i]);
  for (i = 0; i < nnodes; i++) nodes[i] = EMPTY_NODE;
  if (nnodes > 0) t->lsizenode = __builtin_ctz(nnodes), t->node = nodes, t->lastfree = nodes + nnodes;
  g->GCdebt += sizeof(Table) + inside;
  g->allgc = obj2gco(t);
  return t;
}

/* Gives null, with the array unchanged, if there is no memory. */
TValue *luaJ_resizearray(lua_State *L, Table *t, unsigned int oldsize, unsigned int size) {
  global_State *g = G(L);
  size_t oldbytes = oldsize * sizeof(TValue);
  TValue *array = oldsize < size ? luaJ_popblock(g, size * sizeof(TValue)) : NULL;
  if (l_likely(array != NULL)) {
    unsigned int i;
    for (i = 0; i < oldsize; i++) val_(&array[i]) = val_(&t->array[i]), settt_(&array[i], rawtt(&t->array[i]));
    if (oldsize != 0 && !luaJ_isinside(t, t->array)) luaM_freemem(L, t->array, oldbytes);
    g->GCdebt += size * sizeof(TValue);
    return array;
  }
  if (!luaJ_isinside(t, t->array)) return luaM_reallocvector(L, t->array, oldsize, size, TValue);
  if ((array = luaM_reallocvector(L, NULL, 0, size, TValue)) != NULL)
    memcpy(array, t->array, (size < oldsize ? size : oldsize) * sizeof(TValue));
  return array;
}

static int isfull(const TValue *array, unsigned int size) {
  unsigned int i;
#pragma GCC unroll 4
  for (i = 0; i < size; i++)
    if (isempty(&array[i])) return 0;
  return 1;
}

/*
** The usual case of a rehash: the key follows a full array, and the hash part is full of names.
** The sizes come out as they would, without counting keys or moving nodes.
*/
int luaJ_growarray(lua_State *L, Table *t, const TValue *key) {
  unsigned int i, size = luaH_realasize(t), newsize = size == 0 ? 1 : 2u << (31 - __builtin_clz(size));
  TValue *array;
  if (!ttisinteger(key) || ivalue(key) != size + 1 || size > MAX_QUICK_SIZE) return 0;
  for (i = allocsizenode(t); i > 0; i--)
    if (!keyisshrstr(gnode(t, i - 1)) || isempty(gval(gnode(t, i - 1)))) return 0;
  if (!isfull(t->array, size) || (array = luaJ_resizearray(L, t, size, newsize)) == NULL) return 0;
#pragma GCC unroll 4
  for (i = size; i < newsize; i++) setempty(&array[i]);
  t->array = array;
  t->alimit = newsize;
  setrealasize(t);
  return 1;
}

/* Likewise for a leaf routine, which must not start an emergency collection. */
int luaJ_trygrowarray(lua_State *L, Table *t, const TValue *key) {
  int grew;
  luaJ_withoutcollecting(G(L), grew = luaJ_growarray(L, t, key));
  return grew;
}

static void putname(Node *n, TString *key, const TValue *v) {
  keytt(n) = ctb(LUA_VSHRSTR);
  n->u.jitstamp = luaJ_stampof(key);
  keyval(n).gc = obj2gco(key);
  val_(gval(n)) = val_(v);
  settt_(gval(n), rawtt(v));
}

#define mainposition(t, name) gnode(t, lmod((name)->hash, sizenode(t)))

/*
** Gives a new short string the node that 'luaH_newkey' would. It fails, with no key moved, if the
** table is full, or if the string's main position has a key of another type.
*/
l_sinline int placename(Table *t, TString *key, const TValue *v) {
  Node *main = mainposition(t, key), *free, *before;
  if (isdummy(t)) return 0;
  if (isempty(gval(main))) return putname(main, key, v), 1;
  if (!keyisshrstr(main) || !luaJ_hasfreenode(t)) return 0;
  free = --t->lastfree;
  if ((before = mainposition(t, keystrval(main))) == main) {
    gnext(free) = gnext(main) != 0 ? cast_int(main + gnext(main) - free) : 0;
    gnext(main) = cast_int(free - main);
    return putname(free, key, v), 1;
  }
  /* The key that is there belongs to another chain, and makes way. */
  while (before + gnext(before) != main) before += gnext(before);
  gnext(before) = cast_int(free - before);
  putname(free, keystrval(main), gval(main));
  gnext(free) = gnext(main) != 0 ? cast_int(main + gnext(main) - free) : 0;
  gnext(main) = 0;
  return putname(main, key, v), 1;
}

/* Whether a rehash would leave the array part as it is, given that the hash part has no integers. */
static int isarraysettled(const Table *t, unsigned int size) {
  unsigned int i, used = 0;
  for (i = 0; i < size; i++) used += !isempty(&t->array[i]);
  return size == 0 || ((size & (size - 1)) == 0 && used > size / 2);
}

/* The usual rehash for a new name: the hash part doubles, since it is full of others. */
static int doublenames(lua_State *L, Table *t) {
  unsigned int i, size = allocsizenode(t), newsize = size == 0 ? 1 : 2 * size;
  Node *old = t->node, *new;
  if (size > MAX_QUICK_SIZE) return 0;
  for (i = 0; i < size; i++)
    if (!keyisshrstr(&old[i]) || isempty(gval(&old[i]))) return 0;
  if (t->alimit != 0 && !isarraysettled(t, luaH_realasize(t))) return 0;
  if ((new = luaJ_callalloc(G(L), NULL, 0, newsize * sizeof(Node))) == NULL) return 0;
  G(L)->GCdebt += newsize * sizeof(Node);
  for (i = 0; i < newsize; i++) new[i] = EMPTY_NODE;
  if (!isrealasize(t)) t->alimit = luaH_realasize(t), setrealasize(t);
  t->node = new;
  t->lastfree = new + newsize;
  t->lsizenode += size != 0;
  for (i = 0; i < size; i++) placename(t, keystrval(&old[i]), gval(&old[i]));
  if (size != 0 && !luaJ_isinside(t, old)) {
    luaJ_callalloc(G(L), old, size * sizeof(Node), 0);
    G(L)->GCdebt -= size * sizeof(Node);
  }
  return 1;
}

/* The usual cases of 'luaH_newkey' for a short string and a value that is not nil. It cannot collect. */
int luaJ_addname(lua_State *L, Table *t, TString *key, const TValue *v) {
  if (!placename(t, key, v)) {
    TValue saved = *v; /* it may lie in a node */
    if (!doublenames(L, t)) return 0;
    placename(t, key, &saved);
  }
  if (isblack(t) && iswhite(key)) luaC_barrierback_(L, obj2gco(t));
  return 1;
}
