/* Keeps the last short-lived block of a middling size from going back to `malloc`.
 *
 * glibc takes no lock in a process that has only ever had one thread. Once ours has started, each block that is
 * too large for its per-thread cache costs four atomic operations. `re` takes such a block for every match, and
 * would be a third slower. The GIL guards the spare block, so it needs no lock. */

#include "jitd.h"

enum { LEAST_BYTES = 1024, MOST_BYTES = 16 << 10 };

/* The last such block that was allocated, until it is freed or resized. Any thread may do that. */
static void *lent;
static size_t lent_bytes;
static void *spare;
static size_t spare_bytes;

static bool holds_main_gil(void) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    return tstate != NULL && tstate->interp == jitd_interpreter;
}

void *jitd_allocate_block(const PyMemAllocatorEx *stock, size_t bytes) {
    if (bytes < LEAST_BYTES || bytes > MOST_BYTES || !holds_main_gil()) return stock->malloc(stock->ctx, bytes);
    bool fits = spare != NULL && bytes <= spare_bytes && spare_bytes <= bytes + bytes / 4;
    void *block = fits ? spare : stock->malloc(stock->ctx, bytes);
    if (fits) spare = NULL;
    lent_bytes = fits ? spare_bytes : bytes;
    _Py_atomic_store_ptr_relaxed(&lent, block);
    return block;
}

/* Whether the block is the lent one, which it is no longer afterwards. */
static bool take_back(void *block) {
    if (block == NULL || block != _Py_atomic_load_ptr_relaxed(&lent)) return false;
    _Py_atomic_store_ptr_relaxed(&lent, NULL);
    return true;
}

void *jitd_resize_block(const PyMemAllocatorEx *stock, void *block, size_t bytes) {
    take_back(block);
    return stock->realloc(stock->ctx, block, bytes);
}

void jitd_free_block(const PyMemAllocatorEx *stock, void *block) {
    if (take_back(block) && holds_main_gil()) {
        void *older = spare;
        spare = block;
        spare_bytes = lent_bytes;
        block = older;
    }
    if (block != NULL) stock->free(stock->ctx, block);
}

/* Before the allocator's hooks are removed. */
void jitd_free_spare_block(const PyMemAllocatorEx *stock) {
    if (spare != NULL) stock->free(stock->ctx, spare);
    spare = NULL;
    _Py_atomic_store_ptr_relaxed(&lent, NULL);
}
