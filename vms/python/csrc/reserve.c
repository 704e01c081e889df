/* A reserve of memory for allocations that a program would not make without jitd, and that must therefore
 * not fail. Compiled code materializes its virtual objects where no exception can be raised. And the
 * interpreter makes an int for each of our events, even in a handler of MemoryError.
 *
 * When such an allocation finds no memory, a piece of the reserve is freed and it is tried again. All code
 * is then invalidated and our events are suspended, until the reserve is whole again. So it is the program
 * that runs out and gets its MemoryError, where it would have anyway.
 *
 * The pieces come from `malloc`, which CPython's allocator turns to when it gets no arena. They are too
 * small to be mappings of their own, so a freed one stays with the process whatever its limits are. */

#include "jitd.h"

enum {
    PIECES = 16,
    PIECE_BYTES = 64 << 10,
    /* After a shortage, so many more must be available, so that the reserve takes nothing that the program needs. */
    SPARE_PIECES = 32,
};

static void *pieces[PIECES + SPARE_PIECES];
static int held;
bool jitd_is_short_of_memory;
/* From the start of a shortage until our events are off. */
static bool is_suspension_pending;
static PyMemAllocatorEx stock;
static bool is_hooked;

static void shrink_to(int count) {
    while (held > count) free(pieces[--held]);
}

static int suspend_events(void *unused) {
    jitd_suspend_events();
    is_suspension_pending = false;
    return 0;
}

/* Frees one piece. False if none is left. */
bool jitd_spend_reserve(void) {
    if (held == 0) return false;
    shrink_to(held - 1);
    if (!jitd_is_short_of_memory) {
        jitd_is_short_of_memory = true;
        jitd_note_shortage();
        /* A pending call also makes loops exit, even those that have no patchpoint. */
        is_suspension_pending = jitd_add_pending_call(suspend_events);
    }
    return true;
}

/* CPython's raw allocator. An event's int cannot be told from the program's own small objects, so each
 * of those draws on the reserve until our events are off. */
static void *malloc_from_reserve(void *context, size_t bytes) {
    void *block = jitd_allocate_block(&stock, bytes);
    if (block != NULL || bytes > sizeof(PyLongObject)) return block;
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    bool may_be_for_event = tstate != NULL && tstate->interp == jitd_interpreter && (!jitd_is_short_of_memory || is_suspension_pending);
    return may_be_for_event && jitd_spend_reserve() ? stock.malloc(context, bytes) : NULL;
}

static void *resize(void *context, void *block, size_t bytes) {
    return jitd_resize_block(&stock, block, bytes);
}

static void release(void *context, void *block) {
    jitd_free_block(&stock, block);
}

/* tracemalloc would remove our hooks along with its own, so they wait until that is off. */
static void hook_allocator(void) {
    if (is_hooked || *jitd_places.reference_tracer != NULL) return;
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &stock);
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &(PyMemAllocatorEx){stock.ctx, malloc_from_reserve, stock.calloc, resize, release});
    is_hooked = true;
}

/* Ends a shortage if it can. */
bool jitd_refill_reserve(void) {
    int before = held, wanted = PIECES + (jitd_is_short_of_memory ? SPARE_PIECES : 0);
    while (held < wanted && (pieces[held] = malloc(PIECE_BYTES)) != NULL) held++;
    jitd_is_short_of_memory = held < wanted;
    shrink_to(jitd_is_short_of_memory ? before : PIECES);
    hook_allocator();
    return !jitd_is_short_of_memory;
}

/* Whether there may be events and compiled code. The first call fills the reserve. */
bool jitd_has_reserve(void) {
    return !jitd_is_short_of_memory && jitd_refill_reserve();
}

/* At the interpreter's end. */
void jitd_free_reserve(void) {
    shrink_to(0);
    jitd_is_short_of_memory = is_suspension_pending = false;
    jitd_free_spare_block(&stock);
    PyMemAllocatorEx allocator;
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &allocator);
    if (allocator.malloc != malloc_from_reserve) return;
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &stock);
    is_hooked = false;
}
