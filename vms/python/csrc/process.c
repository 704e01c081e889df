/* What concerns the whole process: calls that need it to have one thread, and the interpreter's end.
 * This runs even where the JIT cannot, so it uses no private layout. */

#include "jitd.h"

#define WRAP_ALONE(name)                                                                                \
    static PyCFunctionFastWithKeywords stock_##name;                                                    \
    static PyObject *name##_alone(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names) { \
        void *stopped = jitd_stop_threads();                                                            \
        PyObject *result = stock_##name(module, args, count, names);                                    \
        jitd_resume_threads(stopped);                                                                   \
        return result;                                                                                  \
    }
WRAP_ALONE(unshare)
WRAP_ALONE(setns)

#define WRAP_FORK(name)                                                \
    static PyCFunction stock_##name;                                   \
    static PyObject *name##_alone(PyObject *module, PyObject *unused) { \
        jitd_begin_fork_call();                                        \
        PyObject *result = stock_##name(module, unused);               \
        jitd_end_fork_call();                                          \
        return result;                                                 \
    }
WRAP_FORK(fork)
WRAP_FORK(forkpty)

static PyMethodDef *posix_methods;

static void wrap_calls(void) {
    stock_fork = jitd_wrap_method(posix_methods, "fork", fork_alone);
    stock_forkpty = jitd_wrap_method(posix_methods, "forkpty", forkpty_alone);
    stock_unshare = _PyCFunctionFastWithKeywords_CAST(jitd_wrap_method(posix_methods, "unshare", _PyCFunction_CAST(unshare_alone)));
    stock_setns = _PyCFunctionFastWithKeywords_CAST(jitd_wrap_method(posix_methods, "setns", _PyCFunction_CAST(setns_alone)));
}

/* An embedder may start another interpreter, which must find nothing of this one's. Only the agent
 * stays, and with it the need to stop its threads. */
static void at_end(void *unused) {
    jitd_end();
    jitd_free_reserve();
    jitd_unhook_generators();
    jitd_unwrap_methods();
    wrap_calls();
    jitd_interpreter = NULL;
    jitd_version = jitd_last_thread = 0;
}

int jitd_hook_process(PyObject *posix) {
    /* CPython refuses us only in a subinterpreter that has its own GIL. All our state is the main interpreter's. */
    if (PyInterpreterState_Get() != PyInterpreterState_Main()) {
        PyErr_SetString(PyExc_ImportError, "jitd does not run in subinterpreters");
        return -1;
    }
    posix_methods = PyModule_GetDef(posix)->m_methods;
    wrap_calls();
    /* Unlike a function of `atexit`, it cannot be unregistered, and runs after the last guest code. */
    return PyUnstable_AtExit(PyInterpreterState_Get(), at_end, NULL);
}
