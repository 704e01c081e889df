/* `isinstance` as a leaf routine, with a table of its answers that compiled code also reads in line.
 *
 * An answer is kept by the version tag of the object's class, and by a number for the *question*: the class or
 * classes that are wanted. For one class that is twice its tag. The compiler gives out odd numbers for several. */

#include "jitd.h"

/* From the top, each has the tag, the question and two bits of verdict. */
uint64_t jitd_instance_answers[INSTANCE_ANSWERS];
static bool is_in_use;

enum { QUESTIONS = 1 << 29 };

/* Another interpreter hands out the same tags again. */
void jitd_clear_instance_cache(void) {
    if (is_in_use) memset(jitd_instance_answers, 0, sizeof jitd_instance_answers);
    is_in_use = false;
}

static inline uint64_t *answer_for(PyTypeObject *actual, uint64_t question) {
    return &jitd_instance_answers[(actual->tp_version_tag + question * QUESTION_STRIDE) % INSTANCE_ANSWERS];
}

static inline uint64_t key_for(PyTypeObject *actual, uint64_t question) {
    return (uint64_t)actual->tp_version_tag << 32 | question << 2;
}

static void keep(PyTypeObject *actual, uint64_t question, Verdict verdict) {
    if (question == 0 || !jitd_has_lasting_tag(actual)) return;
    *answer_for(actual, question) = key_for(actual, question) | verdict;
    is_in_use = true;
}

/* Zero if the classes cannot have a number. `first` is NULL if there are several. */
uint64_t jitd_question_about(PyTypeObject *first) {
    static uint64_t next_odd = 1;
    uint64_t question = first == NULL ? next_odd += 2 : jitd_has_lasting_tag(first) ? 2ull * first->tp_version_tag : 0;
    return question < QUESTIONS ? question : 0;
}

/* Whether the class's metaclass leaves `isinstance` to `type`. */
bool jitd_checks_plainly(PyTypeObject *wanted) {
    PyObject *name = jitd_names.__instancecheck__;
    return Py_IS_TYPE(wanted, &PyType_Type) || jitd_class_entry(Py_TYPE(wanted), name) == jitd_class_entry(&PyType_Type, name);
}

static Verdict plain_verdict(PyTypeObject *actual, PyTypeObject *wanted) {
    return PyType_IsSubtype(actual, wanted) ? IS_INSTANCE : jitd_tells_its_class(actual) ? IS_NO_INSTANCE : UNDECIDED;
}

/* Follows a miss in compiled code. The classes check plainly, and end at the first NULL. */
uintptr_t jitd_answer_question(PyObject *object, uint64_t question, PyTypeObject *first, PyTypeObject *second,
                               PyTypeObject *third, PyTypeObject *fourth) {
    PyTypeObject *classes[] = {first, second, third, fourth, NULL};
    Verdict verdict = IS_NO_INSTANCE;
    for (PyTypeObject **wanted = classes; *wanted != NULL && verdict == IS_NO_INSTANCE; wanted++) {
        verdict = plain_verdict(Py_TYPE(object), *wanted);
    }
    keep(Py_TYPE(object), question, verdict);
    return verdict;
}

static inline Verdict verdict_for(PyTypeObject *actual, PyObject *object) {
    if (object == (PyObject *)actual) return IS_INSTANCE;
    if (!PyType_Check(object)) return UNDECIDED;
    PyTypeObject *wanted = (PyTypeObject *)object;
    if (!Py_IS_TYPE(wanted, &PyType_Type) && !jitd_checks_plainly(wanted)) return jitd_abstract_verdict(actual, wanted);
    uint64_t question = 2ull * wanted->tp_version_tag, kept = *answer_for(actual, question) ^ key_for(actual, question);
    if (question < QUESTIONS && (kept == IS_INSTANCE || kept == IS_NO_INSTANCE)) return kept;
    Verdict verdict = plain_verdict(actual, wanted);
    keep(actual, jitd_question_about(wanted), verdict);
    return verdict;
}

uintptr_t jitd_is_instance(PyObject *object, PyObject *wanted) {
    Verdict verdict = PyTuple_CheckExact(wanted) ? IS_NO_INSTANCE : verdict_for(Py_TYPE(object), wanted);
    for (Py_ssize_t index = 0; PyTuple_CheckExact(wanted) && verdict == IS_NO_INSTANCE && index < Py_SIZE(wanted); index++) {
        verdict = verdict_for(Py_TYPE(object), PyTuple_GET_ITEM(wanted, index));
    }
    return verdict;
}
