/* Tells the agent of each new thread, so that even a short-lived one is sampled.
 *
 * CPython has no event for a thread's start. But a thread takes a chunk for its frames from the arena
 * allocator before it runs any guest code, and that allocator may be wrapped. */

#include "jitd.h"

static PyObjectArenaAllocator inner;

static void *allocate_arena(void *context, size_t size) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    if (tstate != NULL && tstate->datastack_chunk == NULL) jitd_add_thread(tstate);
    return inner.alloc(context, size);
}

void jitd_watch_new_threads(void) {
    if (inner.alloc != NULL) return;
    PyObject_GetArenaAllocator(&inner);
    PyObject_SetArenaAllocator(&(PyObjectArenaAllocator){inner.ctx, allocate_arena, inner.free});
}
