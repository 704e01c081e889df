/*
** What generated programs cannot do in Lua: fork, start threads, limit memory and unwind the C stack.
** A system call that fails is no finding about the JIT, so it ends the process with its own message.
*/

#define _GNU_SOURCE

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lauxlib.h"
#include "lualib.h"

/* A child that takes longer has hung. */
#define PATIENCE_MS 30000
#define MAX_FRAMES 4096

int luaopen_native(lua_State *L);

static void require(int holds, const char *call) {
  if (holds) return;
  perror(call);
  _exit(EXIT_FAILURE);
}

/* fork(file): gives the child's PID, or 0 in the child, whose standard output is then the file. */
static int forkprocess(lua_State *L) {
  int file = open(luaL_checkstring(L, 1), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t pid;
  require(file >= 0, "open");
  require((pid = fork()) >= 0, "fork");
  if (pid == 0) dup2(file, STDOUT_FILENO);
  close(file);
  lua_pushinteger(L, pid);
  return 1;
}

/* wait(pid): gives the child's status. */
static int waitforchild(lua_State *L) {
  pid_t pid = (pid_t)luaL_checkinteger(L, 1);
  struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
  int status;
  require(process.fd >= 0, "pidfd_open");
  if (poll(&process, 1, PATIENCE_MS) == 0) kill(pid, SIGKILL);
  require(waitpid(pid, &status, 0) == pid, "waitpid");
  close(process.fd);
  lua_pushfstring(L, "child's status %d", status);
  return 1;
}

typedef struct Worker {
  pthread_t thread;
  char *source, *name;
  lua_Integer rounds;
  lua_Alloc allocate; /* NULL for an allocator of its own */
  void *heap;
  int status;
} Worker;

static void *runworker(void *argument) {
  Worker *worker = argument;
  lua_State *L = worker->allocate ? lua_newstate(worker->allocate, worker->heap) : luaL_newstate();
  require(L != NULL, "lua_newstate");
  luaL_openlibs(L);
  if ((worker->status = luaL_loadbuffer(L, worker->source, strlen(worker->source), "@program.lua")) == LUA_OK) {
    luaopen_native(L);
    lua_pushstring(L, worker->name);
    lua_pushinteger(L, worker->rounds);
    worker->status = lua_pcall(L, 3, 0, 0);
  }
  lua_close(L);
  return NULL;
}

/*
** start(source, name, rounds, sharesallocator): runs the source in a new state on a new thread, and
** gives a handle for 'join'. Lua Lanes gives such states the allocator of the main one.
*/
static int startworker(lua_State *L) {
  Worker *worker = calloc(1, sizeof(Worker));
  require(worker != NULL, "calloc");
  worker->source = strdup(luaL_checkstring(L, 1));
  worker->name = strdup(luaL_checkstring(L, 2));
  worker->rounds = luaL_checkinteger(L, 3);
  if (lua_toboolean(L, 4)) worker->allocate = lua_getallocf(L, &worker->heap);
  require((errno = pthread_create(&worker->thread, NULL, runworker, worker)) == 0, "pthread_create");
  lua_pushlightuserdata(L, worker);
  return 1;
}

/* join(handle): gives the worker's status. */
static int joinworker(lua_State *L) {
  Worker *worker = lua_touserdata(L, 1);
  require((errno = pthread_join(worker->thread, NULL)) == 0, "pthread_join");
  lua_pushfstring(L, "worker's status %d", worker->status);
  free(worker->source);
  free(worker->name);
  free(worker);
  return 1;
}

static rlim_t datasize(void) {
  FILE *status = fopen("/proc/self/status", "r");
  char line[256];
  unsigned long kib = 0;
  require(status != NULL, "fopen");
  while (fgets(line, sizeof(line), status) != NULL) sscanf(line, "VmData: %lu", &kib);
  fclose(status);
  return kib << 10;
}

/*
** exhaust(fill, times, sparekib): calls 'fill' under a limit that is just above what the process has.
** Gives how many calls ran out of memory, or caught that and returned true.
*/
static int exhaust(lua_State *L) {
  lua_Integer times = luaL_checkinteger(L, 2), recoveries = 0;
  struct rlimit before, limit;
  require(getrlimit(RLIMIT_DATA, &before) == 0, "getrlimit");
  limit = (struct rlimit){datasize() + (luaL_checkinteger(L, 3) << 10), before.rlim_max};
  require(setrlimit(RLIMIT_DATA, &limit) == 0, "setrlimit");
  while (times-- > 0) {
    int status;
    lua_pushvalue(L, 1);
    status = lua_pcall(L, 0, 1, 0);
    recoveries += status == LUA_ERRMEM || (status == LUA_OK && lua_toboolean(L, -1));
    lua_pop(L, 1);
  }
  require(setrlimit(RLIMIT_DATA, &before) == 0, "setrlimit");
  lua_pushfstring(L, "%I recoveries", recoveries);
  return 1;
}

static void *outermostreturnaddress(void) {
  static __thread void *addresses[MAX_FRAMES];
  return addresses[backtrace(addresses, MAX_FRAMES) - 1];
}

/* unwinds(): tells whether 'backtrace' gets as far as it did when the module was opened. */
static int unwinds(lua_State *L) {
  lua_pushboolean(L, outermostreturnaddress() == lua_touserdata(L, lua_upvalueindex(1)));
  return 1;
}

int luaopen_native(lua_State *L) {
  static const luaL_Reg functions[] = {
    {"fork", forkprocess}, {"wait", waitforchild}, {"start", startworker}, {"join", joinworker},
    {"exhaust", exhaust},  {"unwinds", unwinds},   {NULL, NULL},
  };
  luaL_newlibtable(L, functions);
  lua_pushlightuserdata(L, outermostreturnaddress());
  luaL_setfuncs(L, functions, 1);
  return 1;
}
