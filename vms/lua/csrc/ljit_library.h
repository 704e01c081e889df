/*
** Shorter ways through Lua's libraries, which lua.patch takes for the interpreter and compiled code
** alike. Each does exactly what the code that it passes by would do, or else leaves the call to that.
*/

#ifndef ljit_library_h
#define ljit_library_h

#include "lvm.h"

#define luaJ_argument(L, n) s2v((L)->ci->func.p + (n))

/* Returns a string from a library function, unless a leaf routine has failed to make it. */
#define luaJ_returnstring(L, made) \
  { TString *result = (made); \
    if (result != NULL) { setsvalue2s(L, L->top.p, result); L->top.p++; luaC_checkGC(L); return 1; } }

/* In 'str_format', once the format is known to be a string. */
#define luaJ_tryformat(L, nargs) \
  if (G(L)->jit != NULL) \
    luaJ_returnstring(L, jitd_lua_format(G(L)->jit, L, tsvalue(luaJ_argument(L, 1)), L->ci->func.p + 2, nargs))

/*
** 'match' for a loop that tries each position in turn, with the 'lastend' that a match must not have.
** With a parsed pattern it moves '*s' on to the next match, or to the end if there is none. Once it has
** had to do without, it does so for the rest of the call.
*/
#define luaJ_definesearch() \
  static const char *search(MatchState *ms, const char **s, const char *p, const char *lastend) { \
    JitMatch found; \
    ptrdiff_t outcome = LUAJ_FAILED; \
    int isanchored = ms->jitpattern != NULL && p != getstr(ms->jitpattern); \
    found.start = *s - ms->src_init; \
    if (ms->jitpattern != NULL && G(ms->L)->jit != NULL) \
      outcome = jitd_lua_search(G(ms->L)->jit, ms->jitpattern, ms->jitsubject, &found, \
                                lastend != NULL ? (size_t)(lastend - ms->src_init) : SIZE_MAX, isanchored); \
    if (outcome == LUAJ_FAILED) return ms->jitpattern = NULL, match(ms, *s, p); \
    if (outcome == 0) return *s = isanchored ? *s : ms->src_end, NULL; \
    for (; ms->level < found.count; ms->level++) { \
      const size_t *bounds = found.captures[ms->level]; \
      ms->capture[ms->level].init = ms->src_init + bounds[0]; \
      ms->capture[ms->level].len = bounds[1] == LUAJ_POSITION ? CAP_POSITION : (ptrdiff_t)(bounds[1] - bounds[0]); \
    } \
    *s = ms->src_init + found.start; \
    return ms->src_init + found.end; \
  }

/* The element of the first argument that 'table.sort' can use with no metamethod, or null. */
static inline TValue *luaJ_element(lua_State *L, lua_Integer i) {
  const TValue *t = luaJ_argument(L, 1);
  if (l_unlikely(!ttistable(t) || l_castS2U(i) - 1 >= hvalue(t)->alimit)) return NULL;
  return isempty(&hvalue(t)->array[i - 1]) ? NULL : &hvalue(t)->array[i - 1];
}

static inline void luaJ_pushelement(lua_State *L, lua_Integer i) {
  const TValue *element = luaJ_element(L, i);
  if (l_unlikely(element == NULL)) return (void)lua_geti(L, 1, i);
  setobj2s(L, L->top.p, element);
  L->top.p++;
}

static inline void luaJ_popelement(lua_State *L, lua_Integer i) {
  TValue *element = luaJ_element(L, i);
  if (l_unlikely(element == NULL)) return lua_seti(L, 1, i);
  L->top.p--;
  setobj2t(L, element, s2v(L->top.p));
  luaC_barrierback(L, gcvalue(luaJ_argument(L, 1)), element);
}

/* The comparison of 'table.sort', of the values at two negative indices. */
static inline int luaJ_sortsbefore(lua_State *L, int a, int b) {
  StkId top = L->top.p;
  const TValue *order = luaJ_argument(L, 2), *left = s2v(top + a), *right = s2v(top + b);
  if (ttisnil(order))
    return ttisinteger(left) && ttisinteger(right) ? ivalue(left) < ivalue(right) : luaV_lessthan(L, left, right);
  setobj2s(L, top, order);
  setobj2s(L, top + 1, left);
  setobj2s(L, top + 2, right);
  L->top.p = top + 3;
  luaD_callnoyield(L, top, 1);
  L->top.p--;
  return !l_isfalse(s2v(L->top.p));
}

#endif
