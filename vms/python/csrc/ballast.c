/* Memory that is held back for allocations which cannot fail.
 *
 * Compiled code makes its virtual objects where no exception can be raised. If there is no memory, a
 * piece of the ballast is freed and the allocation is tried again. All code then leaves, so it is the
 * interpreter that runs out and raises MemoryError, as it would have without jitd. No code runs until
 * the ballast is whole again.
 *
 * The pieces come from `malloc`, which CPython's allocator turns to when it gets no arena. They are too
 * small to be mappings of their own, so a freed one stays with the process whatever its limits are. */

#include "jitd.h"

#include <sys/mman.h>

enum {
    PIECES = 32,
    PIECE_BYTES = 64 << 10,
    /* The ballast must not take what the program needs to recover. */
    SPARE_BYTES = 4 << 20,
    /* A try costs system calls. */
    CALLS_PER_TRY = 256,
};

static void *pieces[PIECES];
static int held;
bool jitd_has_ballast, jitd_is_short_of_memory;

static void shed_down_to(int count) {
    while (held > count) free(pieces[--held]);
}

bool jitd_take_on_ballast(void) {
    static unsigned calls;
    if (jitd_is_short_of_memory && ++calls % CALLS_PER_TRY != 0) return false;
    int before = held;
    void *spare = mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (spare != MAP_FAILED) {
        while (held < PIECES && (pieces[held] = malloc(PIECE_BYTES)) != NULL) held++;
        munmap(spare, SPARE_BYTES);
    }
    if (held < PIECES) shed_down_to(before);
    jitd_has_ballast = held == PIECES;
    jitd_is_short_of_memory = !jitd_has_ballast;
    return jitd_has_ballast;
}

/* False if none is left. */
bool jitd_shed_ballast(void) {
    if (held == 0) return false;
    shed_down_to(held - 1);
    if (jitd_has_ballast) {
        jitd_has_ballast = false;
        jitd_is_short_of_memory = true;
        jitd_note_shortage();
    }
    /* A loop need not have a patchpoint, but it polls. */
    _Py_set_eval_breaker_bit(PyThreadState_GetUnchecked(), _PY_CALLS_TO_DO_BIT);
    return true;
}
