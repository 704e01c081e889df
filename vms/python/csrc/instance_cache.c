/* `isinstance` as a leaf routine. Its answers are kept by the version tags of the three classes that they depend on:
 * the object's, the wanted one, and the metaclass of that. */

#include "jitd.h"

enum { ENTRIES = 1024 };

typedef struct {
    uint32_t actual, wanted, metaclass;
    /* One of the values below. */
    uint32_t verdict;
} Answer;

enum { UNKNOWN, IS_NOT, IS };

static Answer table[ENTRIES];
static bool is_in_use;

/* Another interpreter hands out the same tags again. */
void jitd_clear_instance_cache(void) {
    if (is_in_use) memset(table, 0, sizeof table);
    is_in_use = false;
}

static int find_verdict(PyTypeObject *actual, PyTypeObject *wanted) {
    PyObject *name = &_Py_ID(__instancecheck__);
    if (jitd_class_entry(Py_TYPE(wanted), name) != jitd_class_entry(&PyType_Type, name)) return UNKNOWN;
    return PyType_IsSubtype(actual, wanted) ? IS : jitd_tells_its_class(actual) ? IS_NOT : UNKNOWN;
}

static inline Answer *entry_for(PyTypeObject *actual, PyTypeObject *wanted) {
    return &table[(actual->tp_version_tag * 41 + wanted->tp_version_tag) % ENTRIES];
}

static __attribute__((noinline)) int decide(PyTypeObject *actual, PyTypeObject *wanted) {
    int verdict = find_verdict(actual, wanted);
    if (jitd_has_lasting_tag(actual) && jitd_has_lasting_tag(wanted) && jitd_has_lasting_tag(Py_TYPE(wanted))) {
        *entry_for(actual, wanted) = (Answer){actual->tp_version_tag, wanted->tp_version_tag, Py_TYPE(wanted)->tp_version_tag, verdict};
        is_in_use = true;
    }
    return verdict;
}

static inline int verdict_for(PyTypeObject *actual, PyObject *object) {
    if (object == (PyObject *)actual) return IS;
    if (!PyType_Check(object)) return UNKNOWN;
    PyTypeObject *wanted = (PyTypeObject *)object;
    const Answer *answer = entry_for(actual, wanted);
    bool is_kept = answer->actual == actual->tp_version_tag && answer->wanted == wanted->tp_version_tag &&
                   answer->metaclass == Py_TYPE(wanted)->tp_version_tag && answer->actual != 0;
    return is_kept ? (int)answer->verdict : decide(actual, wanted);
}

/* True or False, or NULL if only guest code could tell. */
PyObject *jitd_is_instance(PyObject *object, PyObject *wanted) {
    int verdict = PyTuple_CheckExact(wanted) ? IS_NOT : verdict_for(Py_TYPE(object), wanted);
    for (Py_ssize_t index = 0; PyTuple_CheckExact(wanted) && verdict == IS_NOT && index < Py_SIZE(wanted); index++) {
        verdict = verdict_for(Py_TYPE(object), PyTuple_GET_ITEM(wanted, index));
    }
    return verdict == UNKNOWN ? NULL : verdict == IS ? Py_True : Py_False;
}
