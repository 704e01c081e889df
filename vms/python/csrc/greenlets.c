/* The module `greenlet` copies suspended C stacks to the heap. `translate/greenlets.rs` says what follows. */

#include "jitd.h"

/* In doubt, it has been imported. */
bool jitd_has_greenlets(void) {
    PyObject *pending = PyErr_GetRaisedException();
    PyObject *name = PyUnicode_FromString("greenlet"), *modules = jitd_interpreter->imports.modules;
    bool is_imported = name == NULL || !PyDict_CheckExact(modules) || jitd_dict_place((PyDictObject *)modules, name) != NULL;
    Py_XDECREF(name);
    PyErr_SetRaisedException(pending);
    return is_imported;
}
