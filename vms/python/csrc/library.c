/* Objects of the standard library's C modules, which have no headers. Each class is known by its name and checked
 * as it is met. One that fails gets no fast path. */

#include "jitd.h"

static bool is_named(PyTypeObject *type, const char *name) {
    return PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) && strcmp(type->tp_name, name) == 0;
}

bool jitd_is_field(PyObject *descriptor) {
    return is_named(Py_TYPE(descriptor), "collections._tuplegetter");
}

/* The index of a named tuple's field, from its descriptor. Negative for anything else. */
Py_ssize_t jitd_field_index(PyObject *descriptor) {
    if (!jitd_is_field(descriptor)) return -1;
    PyObject *pending = PyErr_GetRaisedException(), *reduced = PyObject_CallMethod(descriptor, "__reduce__", NULL), *ignored;
    Py_ssize_t index;
    if (reduced == NULL || !PyArg_ParseTuple(reduced, "O(nO)", &ignored, &index, &ignored)) index = -1;
    Py_XDECREF(reduced);
    PyErr_SetRaisedException(pending);
    return index;
}

static bool has_member(PyTypeObject *type, const char *name, Py_ssize_t offset) {
    const PyMemberDef *member = type->tp_members;
    while (member->name != NULL && strcmp(member->name, name) != 0) member++;
    return member->name != NULL && member->offset == offset;
}

bool jitd_is_partial_class(PyTypeObject *type) {
    return type->tp_basicsize == sizeof(Partial) && type->tp_vectorcall_offset == offsetof(Partial, vectorcall) &&
           type->tp_weaklistoffset == offsetof(Partial, weak_references) && is_named(type, "functools.partial") &&
           has_member(type, "func", offsetof(Partial, function)) && has_member(type, "args", offsetof(Partial, args)) &&
           has_member(type, "keywords", offsetof(Partial, keywords));
}
