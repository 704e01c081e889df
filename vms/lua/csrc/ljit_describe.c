/* Facts that the Rust side needs, and gets from Lua's own C API. */

#include "lauxlib.h"
#include "lualib.h"

/* The name by which the running function was called, or null. */
const char *luaJ_calledas(lua_State *L) {
  lua_Debug ar;
  ar.i_ci = L->ci;
  lua_getinfo(L, "n", &ar);
  return ar.name;
}

/* The function of the nearest Lua frame, with its current line and its name, or null. */
Proto *luaJ_whereis(lua_State *L, int *line, const char **name) {
  lua_Debug ar;
  for (ar.i_ci = L->ci; ar.i_ci != NULL && !isLua(ar.i_ci);) ar.i_ci = ar.i_ci->previous;
  if (ar.i_ci == NULL) return NULL;
  lua_getinfo(L, "ln", &ar);
  *line = ar.currentline;
  *name = ar.name;
  return clLvalue(s2v(ar.i_ci->func.p))->p;
}

static int evaluate(lua_State *L) {
  const char *chunk = lua_touserdata(L, 1);
  luaL_openlibs(L);
  if (luaL_loadstring(L, chunk) != LUA_OK) return lua_error(L);
  lua_call(L, 0, LUA_MULTRET);
  return lua_gettop(L) - 1;
}

/* The library's functions are static, so a scratch state runs a chunk that returns 'n' of them. */
void luaJ_findbuiltins(const char *chunk, lua_CFunction *found, int n) {
  lua_State *L = luaJ_newbarestate();
  if (L == NULL) return;
  lua_pushcfunction(L, evaluate);
  lua_pushlightuserdata(L, (void *)chunk);
  if (lua_checkstack(L, n) && lua_pcall(L, 1, n, 0) == LUA_OK)
    while (n-- > 0) found[n] = lua_tocfunction(L, n + 1);
  lua_close(L);
}
