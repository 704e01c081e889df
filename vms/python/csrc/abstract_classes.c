/* `isinstance` of an abstract base class, as far as the class's own caches have the answer.
 *
 * Stock reads those too, but from a method in Python and after three lookups. The module `_abc` has no header,
 * so its structure is checked at the start. If that fails, every such test takes the general case. */

#include "jitd.h"

#include <internal/pycore_weakref.h>

/* What a class has under `_abc_impl`. Each set has weak references to classes, and may be NULL. */
typedef struct {
    PyObject_HEAD
    PyObject *registry, *subclasses, *others;
    /* `others` is valid while no class has been registered anywhere. */
    unsigned long long version;
} Caches;

/* The code of `ABCMeta.__instancecheck__`, which passes its arguments to the function `check`. */
static PyObject *method_code, *check, *check_name, *get_version;
static PyTypeObject *caches_type;

static PyObject *attribute_of(PyObject *object, const char *name) {
    return object ? PyObject_GetAttrString(object, name) : NULL;
}

static inline unsigned long long current_version(void) {
    PyObject *token = PyCFunction_GET_FUNCTION(get_version)(PyCFunction_GET_SELF(get_version), NULL);
    unsigned long long version = jitd_without_error(token) ? PyLong_AsUnsignedLongLong(token) : ~0ull;
    Py_XDECREF(token);
    return version;
}

/* A class is asked about itself and about `int`, which fills both caches. */
static bool finds_caches(PyObject *sample, Caches *caches) {
    return Py_TYPE(caches)->tp_basicsize == sizeof *caches && PyObject_IsSubclass(sample, sample) == 1 &&
           PyObject_IsSubclass((PyObject *)&PyLong_Type, sample) == 0 && caches->registry == NULL && caches->subclasses != NULL &&
           PySet_Size(caches->subclasses) == 1 && caches->others != NULL && PySet_Size(caches->others) == 1 &&
           caches->version == current_version();
}

/* The references that this keeps are to objects that last as long as the interpreter. */
void jitd_learn_abstract_classes(void) {
    PyObject *abc = PyImport_ImportModule("abc"), *metaclass = attribute_of(abc, "ABCMeta");
    PyObject *method = attribute_of(metaclass, "__instancecheck__");
    check = attribute_of(method ? abc : NULL, "_abc_instancecheck");
    get_version = attribute_of(check ? abc : NULL, "get_cache_token");
    PyObject *sample = get_version ? PyObject_CallFunction(metaclass, "s(){}", "Sample") : NULL;
    PyObject *caches = attribute_of(sample, "_abc_impl");
    bool is_known = caches != NULL && PyFunction_Check(method) && PyCFunction_Check(check) && PyCFunction_Check(get_version) &&
                    (check_name = PyUnicode_InternFromString("_abc_instancecheck")) != NULL &&
                    finds_caches(sample, (Caches *)caches);
    method_code = is_known ? Py_NewRef(PyFunction_GET_CODE(method)) : NULL;
    caches_type = is_known ? Py_TYPE(caches) : NULL;
    PyErr_Clear();
    PyObject *dropped[] = {caches, sample, method, metaclass, abc};
    for (size_t index = 0; index < Py_ARRAY_LENGTH(dropped); index++) Py_XDECREF(dropped[index]);
}

static bool is_stock_method(PyObject *method) {
    if (!IS_OBJECT(method) || !PyFunction_Check(method) || PyFunction_GET_CODE(method) != method_code) return false;
    PyObject **place = jitd_dict_place((PyDictObject *)PyFunction_GET_GLOBALS(method), check_name);
    return IS_OBJECT(place) && *place == check && !jitd_has_foreign_events((PyCodeObject *)method_code);
}

/* Each entry is a weak reference with a callback of its own, so it is known by its referent. */
static bool has_class(PyObject *classes, PyTypeObject *class) {
    PySetObject *set = (PySetObject *)classes;
    if (set == NULL || !PySet_CheckExact(set)) return false;
    FOR_EACH_PROBE(entry, set, PyObject_GenericHash((PyObject *)class)) {
        if (entry->key == NULL) return false;
        if (PyWeakref_CheckRefExact(entry->key) && ((PyWeakReference *)entry->key)->wr_object == (PyObject *)class) return true;
    }
}

Verdict jitd_abstract_verdict(PyTypeObject *actual, PyTypeObject *wanted) {
    PyTypeObject *metaclass = Py_TYPE(wanted);
    if (!is_stock_method(jitd_class_entry(metaclass, jitd_names.__instancecheck__)) || !jitd_tells_its_class(actual)) return UNDECIDED;
    Caches *caches = (Caches *)jitd_try_attribute((PyObject *)wanted, jitd_names._abc_impl);
    bool is_hashed_by_address = Py_TYPE(actual)->tp_hash == PyObject_GenericHash;
    if (caches == NULL || (uintptr_t)caches % 4 != 0 || !Py_IS_TYPE(caches, caches_type) || !is_hashed_by_address) return UNDECIDED;
    if (has_class(caches->subclasses, actual)) return IS_INSTANCE;
    return has_class(caches->others, actual) && caches->version == current_version() ? IS_NO_INSTANCE : UNDECIDED;
}
