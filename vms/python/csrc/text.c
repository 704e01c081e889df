/* F-strings and slices. The leaf routines return NULL, with no exception set, if they would have to run guest code or
 * raise. */

#include "jitd.h"

#include <internal/pycore_unicodeobject.h>

/* Whether a method of `str` can take it without running guest code. */
uintptr_t jitd_is_text_operand(PyObject *object) {
    if (PyUnicode_CheckExact(object) || PyLong_CheckExact(object) || object == Py_None) return true;
    if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object)) return false;
    for (Py_ssize_t index = 0; index < Py_SIZE(object); index++) {
        if (!PyUnicode_CheckExact(PySequence_Fast_ITEMS(object)[index])) return false;
    }
    return true;
}

PyObject *jitd_format_int(int64_t number) {
    /* Whether these strings are shared is up to CPython. */
    if (0 <= number && number <= 9) return jitd_without_error(PyLong_Type.tp_repr(PyLong_FromLong(number)));
    char digits[24], *end = digits + sizeof digits, *start = end;
    uint64_t rest = llabs(number);
    do {
        *--start = '0' + rest % 10;
    } while ((rest /= 10) != 0);
    if (number < 0) *--start = '-';
    return jitd_without_error(PyUnicode_FromStringAndSize(start, end - start));
}

PyObject *jitd_join_pieces(PyObject **pieces, Py_ssize_t count) {
    return jitd_without_error(_PyUnicode_JoinArray(Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_STR), pieces, count));
}

static bool is_plain_bound(PyObject *bound) {
    return bound == Py_None || (PyLong_CheckExact(bound) && _PyLong_IsCompact((PyLongObject *)bound));
}

bool jitd_can_slice(PyObject *sequence, PyObject *start, PyObject *stop) {
    bool is_builtin = PyUnicode_CheckExact(sequence) || PyList_CheckExact(sequence) || PyTuple_CheckExact(sequence);
    return is_builtin && is_plain_bound(start) && is_plain_bound(stop);
}

static Py_ssize_t index_of(PyObject *bound, Py_ssize_t length, Py_ssize_t otherwise) {
    Py_ssize_t index = bound == Py_None ? otherwise : _PyLong_CompactValue((PyLongObject *)bound);
    return index < 0 ? Py_MAX(index + length, 0) : Py_MIN(index, length);
}

/* For the general case of `list[start:stop] = items`, which thus needs no slice object. */
int jitd_store_slice(PyObject *list, PyObject *start, PyObject *stop, PyObject *items) {
    Py_ssize_t length = PyList_GET_SIZE(list);
    return PyList_SetSlice(list, index_of(start, length, 0), index_of(stop, length, length), items);
}

PyObject *jitd_try_slice(PyObject *sequence, PyObject *start, PyObject *stop) {
    if (!jitd_can_slice(sequence, start, stop)) return NULL;
    Py_ssize_t length = PyUnicode_CheckExact(sequence) ? PyUnicode_GET_LENGTH(sequence) : Py_SIZE(sequence);
    Py_ssize_t first = index_of(start, length, 0), end = index_of(stop, length, length);
    if (PyUnicode_CheckExact(sequence)) return jitd_without_error(PyUnicode_Substring(sequence, first, end));
    return jitd_without_error((PyList_CheckExact(sequence) ? PyList_GetSlice : PyTuple_GetSlice)(sequence, first, end));
}
