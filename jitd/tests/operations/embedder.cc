// Throws through Lua's frames, as sol2's panic handler does, and ends with its last thread.

#include <cstdio>
#include <execinfo.h>
#include <pthread.h>
#include <stdexcept>

struct lua_State;
extern "C" {
lua_State *luaL_newstate();
int luaL_loadstring(lua_State *, const char *);
void lua_callk(lua_State *, int, int, long, void *);
void lua_pushcclosure(lua_State *, int (*)(lua_State *), int);
void lua_setglobal(lua_State *, const char *);
int lua_toboolean(lua_State *, int);
}

static void *outermost_frame() {
  void *frames[256];
  return frames[backtrace(frames, 256) - 1];
}

static void *start;
// It comes out of the stack of every thread, the agent's too.
thread_local volatile char scratch[2032 << 10];

static int check(lua_State *L) {
  if (!lua_toboolean(L, 1)) return 0;
  throw std::runtime_error(outermost_frame() == start ? "a whole backtrace" : "a broken backtrace");
}

int main() {
  scratch[0] = 1;
  start = outermost_frame();
  lua_State *L = luaL_newstate();
  lua_pushcclosure(L, check, 0);
  lua_setglobal(L, "check");
  luaL_loadstring(L, "local x = 1 for i = 1, 1e7 do if i == 9e6 then x = 0.5 end x = x + 1 check(i == 1e7) end");
  try {
    lua_callk(L, 0, 0, 0, nullptr);
  } catch (std::exception &error) {
    puts(error.what());
  }
  fflush(stdout);
  pthread_exit(nullptr);
}
