/* The growth of array parts, for the interpreter and compiled code alike. */

#include <string.h>

#include "lmem.h"
#include "ltable.h"

/* A larger array may be past Lua's own limit. */
#define MAX_QUICK_SIZE (1u << 26)

/* Gives null, with the array unchanged, if there is no memory. */
TValue *luaJ_resizearray(lua_State *L, Table *t, unsigned int oldsize, unsigned int size) {
  TValue *array;
  if (!luaJ_isinside(t, t->array)) return luaM_reallocvector(L, t->array, oldsize, size, TValue);
  if ((array = luaM_reallocvector(L, NULL, 0, size, TValue)) != NULL)
    memcpy(array, t->array, (size < oldsize ? size : oldsize) * sizeof(TValue));
  return array;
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
  for (i = 0; i < size; i++)
    if (isempty(&t->array[i])) return 0;
  if ((array = luaJ_resizearray(L, t, size, newsize)) == NULL) return 0;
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
