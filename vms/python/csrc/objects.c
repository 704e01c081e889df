/* Leaf routines that make objects, or that read strings and ints.
 *
 * A virtual object is materialized where no exception can be raised, so those routines cannot fail. They
 * draw on reserve.c when memory runs out. */

#include "jitd.h"

#include <internal/pycore_function.h>
#include <internal/pycore_list.h>
#include <internal/pycore_tuple.h>

enum { FAILURES_TO_GO_AROUND = 4 };

/* A dict's table comes from the first. */
static const PyMemAllocatorDomain DOMAINS[] = {PYMEM_DOMAIN_MEM, PYMEM_DOMAIN_OBJ};
static PyMemAllocatorEx usual_allocators[2];

static void *allocate_directly(void *context, size_t bytes) {
    void *block = malloc(bytes);
    while (block == NULL && jitd_spend_reserve()) block = malloc(bytes);
    /* The reserve holds tens of thousands of objects, and all compiled code is exiting. */
    if (block == NULL) Py_FatalError("jitd: out of memory");
    return block;
}

/* After an allocation has failed. If the reserve does not help, a hook on the allocator refuses for reasons
 * of its own, as in tests of C extensions. So the last try goes around the hook. */
static __attribute__((cold)) void prepare_retry(int failures) {
    PyErr_Clear();
    jitd_spend_reserve();
    if (failures < FAILURES_TO_GO_AROUND) return;
    for (int index = 0; index < 2; index++) {
        PyMem_GetAllocator(DOMAINS[index], &usual_allocators[index]);
        PyMemAllocatorEx direct = usual_allocators[index];
        direct.malloc = allocate_directly;
        PyMem_SetAllocator(DOMAINS[index], &direct);
    }
}

/* Makes the object immortal, since the hook must never be asked to free what it has not allocated. */
static __attribute__((cold)) void finish_retry(PyObject *made) {
    for (int index = 0; index < 2; index++) PyMem_SetAllocator(DOMAINS[index], &usual_allocators[index]);
    made->ob_refcnt = _Py_IMMORTAL_INITIAL_REFCNT;
    made->ob_flags = _Py_IMMORTAL_FLAGS;
    if (PyObject_IS_GC(made)) PyObject_GC_UnTrack(made);
}

#define INFALLIBLY(allocation)                                                   \
    ({                                                                       \
        void *object;                                                        \
        int failures = 0;                                                    \
        while ((object = (allocation)) == NULL) prepare_retry(++failures);   \
        if (failures >= FAILURES_TO_GO_AROUND) finish_retry(object);         \
        object;                                                              \
    })

PyObject *jitd_new_int(int64_t number) {
    return INFALLIBLY(PyLong_FromLong(number));
}

/* The value of an int of up to 62 bits, and INT64_MIN for a larger one. */
int64_t jitd_wide_int(PyLongObject *object) {
    Py_ssize_t digits = _PyLong_DigitCount(object);
    const digit *parts = object->long_value.ob_digit;
    if (digits > 3 || (digits == 3 && parts[2] >= 4)) return INT64_MIN;
    int64_t magnitude = 0;
    while (--digits >= 0) magnitude = magnitude << PyLong_SHIFT | parts[digits];
    return _PyLong_IsNegative(object) ? -magnitude : magnitude;
}

PyObject *jitd_new_float(uint64_t bits) {
    double number;
    memcpy(&number, &bits, sizeof number);
    return INFALLIBLY(PyFloat_FromDouble(number));
}

PyObject *jitd_new_tuple(Py_ssize_t length) {
    return INFALLIBLY(PyTuple_New(length));
}

PyObject *jitd_new_range_iterator(long next, long stop, long step) {
    _PyRangeIterObject *made = INFALLIBLY(PyObject_New(_PyRangeIterObject, &PyRangeIter_Type));
    long distance = step > 0 ? stop - next : next - stop;
    made->start = next;
    made->step = step;
    made->len = distance > 0 ? (distance - 1) / labs(step) + 1 : 0;
    return (PyObject *)made;
}

/* An iterator over a list or a tuple, with its fields still to be set. */
PyObject *jitd_new_iterator(PyTypeObject *type) {
    _PyListIterObject *made = INFALLIBLY(PyObject_GC_New(_PyListIterObject, type));
    made->it_seq = NULL;
    if (!_Py_IsImmortal(made)) PyObject_GC_Track(made);
    return (PyObject *)made;
}

/* The instance owns no reference to its class yet: whoever fills in its fields adds that. */
PyObject *jitd_new_instance(PyTypeObject *type) {
    PyObject *made = INFALLIBLY(PyType_GenericAlloc(type, 0));
    Py_DECREF(type);
    return made;
}

static PyObject *dict_with_keys(PyObject **keys) {
    PyObject *dict = PyDict_New();
    for (; dict != NULL && *keys != NULL; keys++) {
        if (PyDict_SetItem(dict, *keys, Py_None) < 0) Py_CLEAR(dict);
    }
    return dict;
}

/* A dict of the strings up to the first NULL. Its values, and both fields of a method, are None until they are filled in. */
PyObject *jitd_new_dict(PyObject *first, PyObject *second, PyObject *third, PyObject *fourth, PyObject *fifth) {
    PyObject *keys[] = {first, second, third, fourth, fifth, NULL};
    return INFALLIBLY(dict_with_keys(keys));
}

PyObject *jitd_new_method(void) {
    return INFALLIBLY(PyMethod_New(Py_None, Py_None));
}

/* The callers of the routines below can take a side exit, so these return NULL with no exception set. */
PyObject *jitd_new_list(Py_ssize_t length) {
    return jitd_without_error(PyList_New(length));
}

PyObject *jitd_new_cell(PyObject *value) {
    return jitd_without_error(PyCell_New(value == ABSENT ? NULL : value));
}

PyObject *jitd_iterate(PyObject *collection) {
    return jitd_without_error(Py_TYPE(collection)->tp_iter(collection));
}

/* Calls a method that takes no argument, runs no guest code, and changes nothing if it fails. */
PyObject *jitd_try_method(PyObject *method, PyObject *receiver) {
    PyObject *slots[] = {NULL, receiver};
    return jitd_without_error(jitd_call_native(method, slots + 1, 1));
}

/* Makes room for one more item. */
PyObject *jitd_grow_list(PyListObject *list) {
    if (_PyList_AppendTakeRefListResize(list, Py_None) < 0) return jitd_without_error(NULL);
    Py_SET_SIZE(list, Py_SIZE(list) - 1);
    return (PyObject *)list;
}

/* Follows an exit that was taken for want of memory, after which the interpreter tries the instruction.
 * In 3.15.1, a specialized `list.append` that fails releases its item twice; the plain call does not. */
void jitd_make_retry_safe(void) {
    _Py_CODEUNIT *instruction = PyThreadState_Get()->current_frame->instr_ptr;
    if (SINCE_3_15 && instruction->op.code == CALL_LIST_APPEND) {
        instruction->op.code = CALL;
        instruction[1].counter = adaptive_counter_cooldown();
    }
}

PyObject *jitd_join_strings(PyObject *left, PyObject *right) {
    return jitd_without_error(PyUnicode_Concat(left, right));
}

PyObject *jitd_character_at(PyObject *text, Py_ssize_t index) {
    return jitd_without_error(PyUnicode_FromOrdinal(PyUnicode_READ_CHAR(text, index)));
}

uintptr_t jitd_code_point_at(PyObject *text, Py_ssize_t index) {
    return PyUnicode_READ_CHAR(text, index);
}

uintptr_t jitd_are_strings_equal(PyObject *left, PyObject *right) {
    Py_ssize_t length = PyUnicode_GET_LENGTH(left);
    int kind = PyUnicode_KIND(left);
    if (length != PyUnicode_GET_LENGTH(right) || kind != PyUnicode_KIND(right)) return false;
    const char *first = PyUnicode_DATA(left), *second = PyUnicode_DATA(right);
    return *first == *second && memcmp(first, second, length * kind) == 0;
}

/* NULL if that could run guest code: another tool's watcher, or the comparison of a key in `globals`. */
PyObject *jitd_new_function(PyCodeObject *code, PyObject *globals) {
    uint8_t watchers = jitd_interpreter->active_func_watchers;
    if ((watchers & (watchers - 1)) != 0 || !DK_IS_UNICODE(((PyDictObject *)globals)->ma_keys)) return NULL;
    PyObject *function = jitd_without_error(PyFunction_New((PyObject *)code, globals));
    if (function != NULL) _PyFunction_SetVersion((PyFunctionObject *)function, code->co_version);
    return function;
}
