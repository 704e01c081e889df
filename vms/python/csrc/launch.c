/* Lets a program run as if the launcher were not on the stack below it. */

#include "jitd.h"

int jitd_on_empty_stack(int (*run)(void *), void *argument) {
    PyThreadState *tstate = PyThreadState_Get();
    Frame *launcher = tstate->current_frame;
    int depth = tstate->py_recursion_limit - tstate->py_recursion_remaining;
#if SINCE_3_15
    tstate->current_frame = tstate->base_frame;
#else
    tstate->current_frame = NULL;
#endif
    tstate->py_recursion_remaining += depth;
    int status = run(argument);
    tstate->py_recursion_remaining -= depth;
    tstate->current_frame = launcher;
    return status;
}
