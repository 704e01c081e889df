/*
** Leaf routines for the table library, constructors and 'next', under the rules of ljit_leaf.c.
** Where they touch an element past 'alimit' they raise that limit as the library would, since it decides
** which border '#' finds.
*/

#include <math.h>

#include "ltable.h"
#include "lvm.h"

#define MAX_LEAF_LIST (1 << 26)
#define CURSORS 61

/* Whether no metamethod can take part in what the table library does to 't'. */
static int isplain(lua_State *L, Table *t) {
  Table *mt = t->metatable;
  return mt == NULL || !(fasttm(L, mt, TM_INDEX) || fasttm(L, mt, TM_NEWINDEX) ||
                         fasttm(L, mt, TM_LEN) || fasttm(L, mt, TM_EQ));
}

/* Whether the array part has the 'n' elements from 'first' on. */
static int holds(Table *t, lua_Integer first, lua_Unsigned n) {
  lua_Unsigned size = luaH_realasize(t), before = l_castS2U(first) - 1;
  return before <= size && n <= size - before;
}

static void copy(TValue *to, const TValue *from) {
  val_(to) = val_(from);
  settt_(to, isempty(from) ? LUA_VNIL : rawtt(from));
}

static void moveelements(TValue *to, const TValue *from, ptrdiff_t n) {
  ptrdiff_t i;
  if (to <= from)
    for (i = 0; i < n; i++) copy(to + i, from + i);
  else
    for (i = n - 1; i >= 0; i--) copy(to + i, from + i);
}

ptrdiff_t luaJ_insert(lua_State *L, Table *t, lua_Integer position, TValue v) {
  lua_Integer last;
  TValue end;
  if (!isplain(L, t)) return LUAJ_FAILED;
  last = l_castU2S(luaH_getn(t) + 1);
  setivalue(&end, last);
  if (position < 1 || position > last) return LUAJ_FAILED;
  if (position == last) return luaJ_set(L, t, end, v);
  if (!holds(t, 1, last) && !luaJ_trygrowarray(L, t, &end)) return LUAJ_FAILED;
  luaH_getint(t, last);
  moveelements(&t->array[position], &t->array[position - 1], last - position);
  copy(&t->array[position - 1], &v);
  luaC_barrierback(L, obj2gco(t), &v);
  return 0;
}

/* Without a position, it takes the last element. */
ptrdiff_t luaJ_remove(lua_State *L, Table *t, ptrdiff_t hasposition, lua_Integer position, StkId removed) {
  lua_Integer last;
  if (!isplain(L, t)) return LUAJ_FAILED;
  last = luaH_getn(t);
  if (!hasposition) position = last;
  if (last == 0 && l_castS2U(position) <= 1 && isempty(luaH_getint(t, position))) {
    setnilvalue(s2v(removed));
    return 0;
  }
  if (position < 1 || position > last || !holds(t, 1, last)) return LUAJ_FAILED;
  luaH_getint(t, last);
  copy(s2v(removed), &t->array[position - 1]);
  moveelements(&t->array[position - 1], &t->array[position], last - position);
  setnilvalue(&t->array[last - 1]);
  return 0;
}

ptrdiff_t luaJ_move(lua_State *L, Table *from, lua_Integer first, lua_Integer last, lua_Integer target, Table *to) {
  lua_Integer i, n;
  if (last < first) return 0;
  if (first < 1 || !isplain(L, from) || !isplain(L, to)) return LUAJ_FAILED;
  n = last - first + 1;
  if (!holds(from, first, n) || !holds(to, target, n)) return LUAJ_FAILED;
  luaH_getint(from, last);
  luaH_getint(to, target + n - 1);
  moveelements(&to->array[target - 1], &from->array[first - 1], n);
  if (from != to)
    for (i = 0; i < n && isblack(to); i++) luaC_barrierback(L, obj2gco(to), &to->array[target - 1 + i]);
  return 0;
}

/* Ends a constructor that has no hash part with the values from 'first' up to 'end'. */
ptrdiff_t luaJ_setlist(lua_State *L, Table *t, ptrdiff_t before, StkId first, StkId end) {
  ptrdiff_t i, n = end - first, size = luaH_realasize(t);
  if (before + n > size) {
    TValue *array;
    if (!isdummy(t) || before > size || before + n > MAX_LEAF_LIST) return LUAJ_FAILED;
    luaJ_withoutcollecting(G(L), array = luaJ_resizearray(L, t, size, before + n));
    if (array == NULL) return LUAJ_FAILED;
    t->array = array;
    t->alimit = before + n;
    setrealasize(t);
  }
  for (i = 0; i < n; i++) {
    copy(&t->array[before + i], s2v(first + i));
    luaC_barrierback(L, obj2gco(t), s2v(first + i));
  }
  return 0;
}

/* The node at which a traversal of the table last stopped. It is only a guess. */
static unsigned int *cursor(const Table *t) {
  static _Thread_local unsigned int cursors[CURSORS];
  return &cursors[(unsigned int)((uintptr_t)t / LUAJ_GRAIN) % CURSORS];
}

/* How many places, elements first and then nodes, a traversal has passed once it is at 'key'. */
static ptrdiff_t placespassed(Table *t, const TValue *key, unsigned int size) {
  unsigned int guess = *cursor(t);
  const TValue *found;
  if (ttisnil(key)) return 0;
  if (ttisinteger(key) && l_castS2U(ivalue(key)) - 1 < size) return ivalue(key);
  if (guess < cast_uint(sizenode(t)) && keytt(gnode(t, guess)) == rawtt(key) &&
      keyival(gnode(t, guess)) == val_(key).i)
    return (ptrdiff_t)size + guess + 1;
  /* A float must not find its integer, and a key that is not there may be an error. */
  if (ttisfloat(key) && fltvalue(key) == floor(fltvalue(key))) return LUAJ_FAILED;
  found = luaH_get(t, key);
  return isabstkey(found) ? LUAJ_FAILED : size + (nodefromval(found) - t->node) + 1;
}

/* Puts the entry after 'key' in two slots, or two nils. */
ptrdiff_t luaJ_next(lua_State *L, Table *t, TValue key, StkId entry) {
  unsigned int size = isrealasize(t) ? t->alimit : luaH_realasize(t);
  ptrdiff_t i = placespassed(t, &key, size);
  if (i < 0) return LUAJ_FAILED;
  for (; i < size; i++)
    if (!isempty(&t->array[i])) {
      setivalue(s2v(entry), i + 1);
      copy(s2v(entry + 1), &t->array[i]);
      return 0;
    }
  for (i -= size; i < sizenode(t); i++)
    if (!isempty(gval(gnode(t, i)))) {
      *cursor(t) = cast_uint(i);
      getnodekey(L, s2v(entry), gnode(t, i));
      copy(s2v(entry + 1), gval(gnode(t, i)));
      return 0;
    }
  setnilvalue(s2v(entry));
  setnilvalue(s2v(entry + 1));
  return 0;
}
