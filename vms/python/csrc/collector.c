/* Keeps a loop that waits for a cyclic collection from waiting for ever.
 *
 * CPython collects when it polls and finds that allocations exceed frees by a threshold. An object that
 * stays virtual would soon have been freed, so under a usual threshold it brings no collection nearer. Under
 * a tiny one, a few such objects that live across a call are enough. Every call then takes its general case,
 * which allocates and polls as the interpreter does. */

#include "jitd.h"

/* More short-lived objects than code without a loop has at one time. */
enum { LEAST_USUAL_THRESHOLD = 100 };

static PyCFunction get_threshold, stock_set_threshold;

/* The functions of `gc` do not use their module. */
bool jitd_is_collector_eager(void) {
    PyObject *pending = PyErr_GetRaisedException();
    PyObject *thresholds = get_threshold ? get_threshold(NULL, NULL) : NULL;
    long youngest = thresholds ? PyLong_AsLong(PyTuple_GET_ITEM(thresholds, 0)) : 0;
    Py_XDECREF(thresholds);
    PyErr_SetRaisedException(pending);
    /* Zero turns the collector off. */
    return youngest != 0 && youngest < LEAST_USUAL_THRESHOLD;
}

static PyObject *set_threshold(PyObject *module, PyObject *args) {
    bool was_eager = jitd_is_collector_eager();
    PyObject *result = stock_set_threshold(module, args);
    if (jitd_is_collector_eager() != was_eager && PyInterpreterState_Get() == PyInterpreterState_Main()) {
        jitd_invalidate_all("the collector's threshold changed");
    }
    return result;
}

void jitd_watch_collector(void) {
    PyMethodDef *methods = jitd_methods_of("gc");
    for (PyMethodDef *method = methods; method->ml_name != NULL; method++) {
        if (strcmp(method->ml_name, "get_threshold") == 0) get_threshold = method->ml_meth;
    }
    stock_set_threshold = jitd_wrap_method(methods, "set_threshold", set_threshold);
}
