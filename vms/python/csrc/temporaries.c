/* numpy computes `a * 2 + a` in the memory of `a * 2`, if that is large and nothing else refers to it. It
 * trusts the count only when the interpreter is its caller, so compiled code leaves such an operation to that. */

#include "jitd.h"

/* numpy's own bound. */
enum { LEAST_REUSED_BYTES = 256 << 10 };

bool jitd_is_unshared_array(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    return Py_REFCNT(object) == 1 && PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) && type->tp_getset != NULL &&
           strcmp(type->tp_name, "numpy.ndarray") == 0;
}

/* An inherited profile can have this asked of any operand, even one that is no object. */
uintptr_t jitd_may_be_reused(PyObject *object) {
    if (!IS_OBJECT(object) || !jitd_is_unshared_array(object)) return false;
    const PyGetSetDef *attribute = Py_TYPE(object)->tp_getset;
    while (attribute->name != NULL && (attribute->name[0] != 'n' || strcmp(attribute->name, "nbytes") != 0)) attribute++;
    PyObject *size = attribute->name ? attribute->get(object, attribute->closure) : NULL;
    Py_ssize_t bytes = size ? PyLong_AsSsize_t(size) : -1;
    if (bytes < 0) PyErr_Clear();
    Py_XDECREF(size);
    return bytes >= LEAST_REUSED_BYTES;
}
