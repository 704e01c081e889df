/*
** Lets tests count collections, and damage the heap to see that the checks notice. No global
** names it: a test gets it with 'package.loadlib("", "luaopen_probe")()'.
*/

#include "checked.h"
#include "lauxlib.h"
#include "lgc.h"
#include "ltable.h"

#define argument(L, n) s2v((L)->ci->func.p + (n))

/* Returns the numbers of steps, minor collections and emergency collections so far. */
static int count(lua_State *L) {
  Tally tally = collections();
  lua_pushinteger(L, tally.steps);
  lua_pushinteger(L, tally.minors);
  lua_pushinteger(L, tally.emergencies);
  return 3;
}

static TValue *firstelement(lua_State *L) {
  luaL_argcheck(L, lua_istable(L, 1) && hvalue(argument(L, 1))->alimit > 0, 1, "needs an element");
  return hvalue(argument(L, 1))->array;
}

static int storewithoutbarrier(lua_State *L) {
  luaL_checkany(L, 2);
  setobj2t(L, firstelement(L), argument(L, 2));
  return 0;
}

static int spoiltag(lua_State *L) {
  settt_(firstelement(L), LUA_VABSTKEY);
  return 0;
}

/* Keeps a table where the collector does not look, and then puts it back on the stack. */
static int hideacrosscollection(lua_State *L) {
  Table *hidden = luaH_new(L);
  lua_gc(L, LUA_GCCOLLECT);
  lua_pushnil(L);
  val_(s2v(L->top.p - 1)).gc = (GCObject *)hidden;
  settt_(s2v(L->top.p - 1), ctb(LUA_VTABLE));
  return lua_gc(L, LUA_GCCOLLECT);
}

static int spoilcallerpc(lua_State *L) {
  L->ci->previous->u.l.savedpc = NULL;
  return lua_gc(L, LUA_GCCOLLECT);
}

static int misuseapi(lua_State *L) {
  lua_pop(L, 2);
  return 0;
}

static int writepastend(lua_State *L) {
  setnilvalue(firstelement(L) + luaH_realasize(hvalue(argument(L, 1))));
  return 0;
}

static int writeafterfree(lua_State *L) {
  Table *freed = luaH_new(L);
  lua_gc(L, LUA_GCCOLLECT);
  freed->flags = 0;
  return 0;
}

LUAMOD_API int luaopen_probe(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"count", count},
      {"store_without_barrier", storewithoutbarrier},
      {"spoil_tag", spoiltag},
      {"hide_across_collection", hideacrosscollection},
      {"spoil_caller_pc", spoilcallerpc},
      {"misuse_api", misuseapi},
      {"write_past_end", writepastend},
      {"write_after_free", writeafterfree},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
