/*
** The module 'native': what C modules do with a state's allocator and hooks.
*/

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3
#define BLOCKS 5000

static lua_Alloc allocate;
static void *data;

/* Runs the chunk on top of a state's stack, and closes the state. */
static void *run(void *state) {
  luaL_openlibs(state);
  if (lua_pcall(state, 0, 0, 0) != LUA_OK) puts(lua_tostring(state, -1));
  lua_close(state);
  return NULL;
}

static lua_State *loaded(const char *chunk) {
  lua_State *state = lua_newstate(allocate, data);
  luaL_loadstring(state, chunk);
  return state;
}

/* As Lua Lanes does: runs a chunk in states on other threads, while this one calls a function. */
static int lanes(lua_State *L) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, run, loaded(lua_tostring(L, 1)));
  lua_call(L, 0, 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  return 0;
}

static lua_State *survivor;

static void runsurvivor(void) { run(survivor); }

/* Makes a state that runs a chunk after the first state has been closed. */
static int outlive(lua_State *L) {
  survivor = loaded(lua_tostring(L, 1));
  atexit(runsurvivor);
  return 0;
}

static size_t sizeofblock(int i) { return 1 + i % 900; }

static void *makeblocks(void *blocks) {
  for (int i = 0; i < BLOCKS; i++)
    ((char **)blocks)[i] = memset(allocate(data, NULL, 0, sizeofblock(i)), i, sizeofblock(i));
  return NULL;
}

/* Grows and frees another thread's blocks with wrong old sizes. Counts those that kept their bytes. */
static int missize(lua_State *L) {
  static const size_t wrong[] = {0, 1, 100, 512, 513, 100000};
  static char *blocks[BLOCKS];
  pthread_t thread;
  int intact = 0;
  pthread_create(&thread, NULL, makeblocks, blocks);
  pthread_join(thread, NULL);
  for (int i = 0; i < BLOCKS; i++) {
    char *block = allocate(data, blocks[i], wrong[i % 6], 2 * sizeofblock(i));
    intact += block[0] == (char)i && block[sizeofblock(i) - 1] == (char)i;
    if (i % 7 == 0)
      free(block);
    else
      allocate(data, block, wrong[i % 5], 0);
    allocate(data, malloc(sizeofblock(i)), sizeofblock(i), 0);
  }
  lua_pushinteger(L, intact);
  return 1;
}

static void *churn(void *stop) {
  for (int i = 0; !*(atomic_int *)stop; i++)
    allocate(data, allocate(data, NULL, 0, sizeofblock(i)), sizeofblock(i), 0);
  return NULL;
}

/* Calls a function in children that are forked while a thread allocates. Counts those that succeed. */
static int forks(lua_State *L) {
  atomic_int stop = 0;
  pthread_t thread;
  int succeeded = 0, status;
  pthread_create(&thread, NULL, churn, &stop);
  for (int i = 0; i < 20; i++) {
    pid_t child = fork();
    if (child == 0) {
      static char *blocks[BLOCKS];
      makeblocks(blocks);
      _exit(lua_pcall(L, 0, 0, 0));
    }
    succeeded += waitpid(child, &status, 0) == child && status == 0;
  }
  stop = 1;
  pthread_join(thread, NULL);
  lua_pushinteger(L, succeeded);
  return 1;
}

static size_t used, most;

/* Passes blocks on to the state's first allocator, or with no 'ud', straight to the C library. */
static void *limited(void *ud, void *old, size_t oldsize, size_t size) {
  size_t before = old != NULL ? oldsize : 0;
  void *new = NULL;
  if (size > before && used + size - before > most) return NULL;
  if (ud != NULL)
    new = allocate(data, old, oldsize, size);
  else if (size > 0)
    new = realloc(old, size);
  else
    free(old);
  if (new != NULL || size == 0) used += size - before;
  return new;
}

static size_t heapsize(lua_State *L) { return (size_t)lua_gc(L, LUA_GCCOUNT) * 1024 + lua_gc(L, LUA_GCCOUNTB); }

/* Limits the heap to so many bytes, with an allocator that wraps the first one or replaces it. */
static int limit(lua_State *L) {
  most = (size_t)luaL_checkinteger(L, 1);
  used = heapsize(L);
  lua_setallocf(L, limited, lua_toboolean(L, 2) ? &most : NULL);
  return 0;
}

/* Ends the limit, and tells whether its count agrees with Lua's. */
static int unlimit(lua_State *L) {
  lua_pushboolean(L, used == heapsize(L));
  lua_setallocf(L, allocate, data);
  return 1;
}

typedef struct Budget {
  size_t used, most, requests, tables;
} Budget;

/* Its blocks lie past a header, so that 'free' would reject them, and it would reject any other. */
static void *budgeted(void *ud, void *old, size_t oldsize, size_t size) {
  Budget *budget = ud;
  size_t before = old != NULL ? oldsize : 0, *header = old != NULL ? (size_t *)old - 2 : NULL;
  if (header != NULL && (header[0] != oldsize || header[1] != ~oldsize)) abort();
  if (size > before && budget->used + size - before > budget->most) return NULL;
  budget->used += size - before;
  budget->requests++;
  budget->tables += old == NULL && oldsize == LUA_TTABLE;
  if (size == 0) return free(header), NULL;
  header = realloc(header, 2 * sizeof(size_t) + size);
  header[0] = size, header[1] = ~size;
  return header + 2;
}

/* Runs a chunk in a state with a limit. Gives its requests, whether it freed all that it took, and its tables. */
static int embed(lua_State *L) {
  Budget budget = {0, (size_t)luaL_checkinteger(L, 2), 0, 0};
  lua_State *state = lua_newstate(budgeted, &budget);
  luaL_loadbuffer(state, lua_tostring(L, 1), lua_rawlen(L, 1), "@embedded.lua");
  run(state);
  lua_pushinteger(L, (lua_Integer)budget.requests);
  lua_pushboolean(L, budget.used == 0);
  lua_pushinteger(L, (lua_Integer)budget.tables);
  return 3;
}

static lua_Unsigned digest;
static int period;

static void onhook(lua_State *L, lua_Debug *event) {
  if (event->event == LUA_HOOKCOUNT) {
    lua_sethook(L, onhook, LUA_MASKLINE, 0);
    return;
  }
  digest = digest * 31 + (lua_Unsigned)event->currentline;
  lua_sethook(L, onhook, LUA_MASKCOUNT, period);
}

/* As a debugger that pauses: waits for a new line after each so many instructions. Gives a digest. */
static int step(lua_State *L) {
  period = (int)luaL_checkinteger(L, 1);
  lua_sethook(L, onhook, LUA_MASKCOUNT, period);
  lua_call(L, 0, 0);
  lua_sethook(L, NULL, 0, 0);
  lua_pushinteger(L, (lua_Integer)digest);
  return 1;
}

int luaopen_native(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"forks", forks},     {"lanes", lanes}, {"limit", limit},     {"missize", missize},
      {"outlive", outlive}, {"step", step},   {"unlimit", unlimit}, {"embed", embed},
      {NULL, NULL},
  };
  allocate = lua_getallocf(L, &data);
  luaL_newlib(L, functions);
  return 1;
}
