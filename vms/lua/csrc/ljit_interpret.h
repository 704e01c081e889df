/*
** Shorter ways through the interpreter's commonest instructions. A large program spends much of its time
** in code that is never hot enough to compile. Each does exactly what the code that it passes by would do.
*/

#ifndef ljit_interpret_h
#define ljit_interpret_h

#include "ltable.h"
#include "lvm.h"

/* 'luaD_precall', for a Lua function that has all its arguments and room, or for a C function. */
static inline CallInfo *luaJ_precall(lua_State *L, StkId func, int nresults) {
  CallInfo *ci = L->ci->next;
  const Proto *p;
  if (ttislcf(s2v(func)) && !L->hookmask) return luaJ_callc(L, func, nresults, fvalue(s2v(func))), NULL;
  if (!ttisLclosure(s2v(func))) return luaD_precall(L, func, nresults);
  p = clLvalue(s2v(func))->p;
  if (l_unlikely(ci == NULL || L->stack_last.p - L->top.p <= p->maxstacksize || L->top.p - func <= p->numparams))
    return luaD_precall(L, func, nresults);
  ci->func.p = func;
  ci->top.p = func + 1 + p->maxstacksize;
  ci->nresults = nresults;
  ci->callstatus = 0;
  ci->u.l.savedpc = p->code;
  return L->ci = ci;
}

/* 'luaD_poscall' for a Lua function, whose 'n' results start at 'first'. */
#define luaJ_poscall(L, ci, first, n) \
  (l_unlikely((L)->hookmask) ? luaD_poscall(L, ci, n) : luaJ_endframe(L, ci, first, n))

/* Whether two values are equal, or -1 if their tags and a look at two short strings do not tell. */
static inline int luaJ_quickequal(const TValue *a, const TValue *b) {
  if (rawtt(a) == rawtt(b)) return ttisshrstring(a) ? tsvalue(a) == tsvalue(b) : -1;
  return ttype(a) != ttype(b) ? 0 : -1;
}

/* Whether a lookup that has given an empty 'slot' results in nil, since there is no metatable to ask. */
#define luaJ_isplainmiss(t, slot) ((slot) != NULL && hvalue(t)->metatable == NULL)

/* Adds a name to a table that has no metatable and no watch, and tells whether it could. */
static inline int luaJ_quickadd(lua_State *L, const TValue *o, const TValue *slot, TString *key, const TValue *v) {
  Table *t;
  if (!luaJ_isplainmiss(o, slot) || !isabstkey(slot) || ttisnil(v)) return 0;
  if (luaJ_iswatched(t = hvalue(o)) || !luaJ_addname(L, t, key, v)) return 0;
  invalidateTMcache(t);
  luaC_barrierback(L, obj2gco(t), v);
  return 1;
}

/* Does the call of a generic 'for' if it goes to 'next' or to the iterator of 'ipairs', and tells whether it did. */
static inline int luaJ_quickiterate(lua_State *L, StkId ra, int nresults) {
  const TValue *t = s2v(ra + 1), *control = s2v(ra + 2), *element;
  if (!ttislcf(s2v(ra)) || !ttistable(t) || nresults > 2 || L->hookmask) return 0;
  if (fvalue(s2v(ra)) == luaB_next) return luaJ_next(L, hvalue(t), *control, ra + 4) != LUAJ_FAILED;
  if (fvalue(s2v(ra)) != luaB_ipairsaux || !ttisinteger(control)) return 0;
  if (!luaV_fastgeti(L, t, intop(+, ivalue(control), 1), element)) return 0;
  setivalue(s2v(ra + 4), intop(+, ivalue(control), 1));
  setobj2s(L, ra + 5, element);
  return 1;
}

#endif
