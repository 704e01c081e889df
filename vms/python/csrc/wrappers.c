/* Replaces builtins, and puts them back when the interpreter ends, since a later one may have no JIT. */

#include "jitd.h"

enum { MAX_WRAPPED = 32 };

static struct {
    PyMethodDef *method;
    PyCFunction stock;
} wrapped[MAX_WRAPPED];
static int count;

/* Returns the stock function, or NULL if there is no method of that name. */
PyCFunction jitd_wrap_method(PyMethodDef *methods, const char *name, PyCFunction wrapper) {
    while (methods->ml_name != NULL && strcmp(methods->ml_name, name) != 0) methods++;
    if (methods->ml_name == NULL) return NULL;
    for (int index = 0; index < count; index++) {
        if (wrapped[index].method == methods) return wrapped[index].stock;
    }
    if (count == MAX_WRAPPED) Py_FatalError("jitd: MAX_WRAPPED is too low");
    wrapped[count].method = methods;
    wrapped[count].stock = methods->ml_meth;
    methods->ml_meth = wrapper;
    return wrapped[count++].stock;
}

void jitd_unwrap_methods(void) {
    while (count > 0) {
        count--;
        wrapped[count].method->ml_meth = wrapped[count].stock;
    }
}
