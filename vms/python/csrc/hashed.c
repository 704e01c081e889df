/* Lookups of a key whose `__hash__` is in Python, once compiled code has called that itself. */

#include "jitd.h"

/* The hash that an int from `__hash__` stands for. It is a leaf routine. */
Py_hash_t jitd_hash_from(PyObject *number) {
    Py_hash_t hash = PyLong_AsSsize_t(number);
    if (hash == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        hash = PyLong_Type.tp_hash(number);
    }
    return hash == -1 ? -2 : hash;
}

static int set_has(PySetObject *set, PyObject *key, Py_hash_t hash) {
start_over:
    FOR_EACH_PROBE(entry, set, hash) {
        if (entry->key == NULL) return 0;
        if (jitd_is_same_member(set, entry, key, hash)) return 1;
        if (entry->hash != hash) continue;
        setentry *table = set->table;
        PyObject *member = Py_NewRef(entry->key);
        int equal = PyObject_RichCompareBool(member, key, Py_EQ);
        Py_DECREF(member);
        if (equal >= 0 && (table != set->table || entry->key != member)) goto start_over;
        if (equal != 0) return equal;
    }
}

static void describe_unhashable(PyObject *container, PyObject *key) {
    PyObject *error = PyErr_GetRaisedException();
    if (!Py_IS_TYPE(error, (PyTypeObject *)PyExc_TypeError)) return PyErr_SetRaisedException(error);
    PyErr_Format(PyExc_TypeError, "cannot use '%T' as a %s (%S)", key, PyDict_Check(container) ? "dict key" : "set element", error);
    Py_DECREF(error);
}

/* The rest of a lookup in a dict or a set, with what `__hash__` has returned, or NULL if it has raised. It steals that
 * reference. It gives a new reference to the value, or for a set to the key, and ABSENT if there is none. */
PyObject *jitd_finish_lookup(PyObject *container, PyObject *key, PyObject *result) {
    bool is_int = result != NULL && PyLong_Check(result);
    Py_hash_t hash = is_int ? jitd_hash_from(result) : -1;
    if (result != NULL && !is_int) PyErr_SetString(PyExc_TypeError, "__hash__ method should return an integer");
    Py_XDECREF(result);
    if (!is_int) {
        describe_unhashable(container, key);
        return NULL;
    }
    PyObject *found = PyDict_Check(container)                             ? _PyDict_GetItem_KnownHash(container, key, hash)
                      : set_has((PySetObject *)container, key, hash) > 0 ? key
                                                                          : NULL;
    return found != NULL ? Py_NewRef(found) : PyErr_Occurred() ? NULL : ABSENT;
}
