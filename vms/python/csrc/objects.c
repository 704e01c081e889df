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

static void *allocate_zeros_directly(void *context, size_t count, size_t bytes) {
    return memset(allocate_directly(context, count * bytes), 0, count * bytes);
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
        direct.calloc = allocate_zeros_directly;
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

/* Its items are not set. No collection can start before they are. */
PyObject *jitd_new_tuple(Py_ssize_t length) {
    PyObject *tuple = 0 < length && length <= PyTuple_MAXSAVESIZE ? jitd_take_free(&jitd_free_tuples[length - 1]) : NULL;
    if (tuple == NULL) return INFALLIBLY(PyTuple_New(length));
    _PyTuple_RESET_HASH_CACHE(tuple);
    PyObject_GC_Track(tuple);
    return tuple;
}

/* Likewise. It owns no reference to its class yet. */
PyObject *jitd_new_subtuple(PyTypeObject *type, Py_ssize_t length) {
    PyObject *tuple = INFALLIBLY(PyType_GenericAlloc(type, length));
    _PyTuple_RESET_HASH_CACHE(tuple);
    Py_DECREF(type);
    return tuple;
}

PyObject *jitd_new_list(Py_ssize_t length) {
    PyListObject *list = length == 0 ? (PyListObject *)jitd_take_free(jitd_free_lists) : NULL;
    if (list == NULL) return INFALLIBLY(PyList_New(length));
    list->ob_item = NULL;
    list->allocated = list->ob_base.ob_size = 0;
    PyObject_GC_Track(list);
    return (PyObject *)list;
}

PyObject *jitd_new_range_iterator(long next, long stop, long step) {
    _PyRangeIterObject *made = INFALLIBLY(PyObject_New(_PyRangeIterObject, &PyRangeIter_Type));
    long distance = step > 0 ? stop - next : next - stop;
    made->start = next;
    made->step = step;
    made->len = distance > 0 ? (distance - 1) / labs(step) + 1 : 0;
    return (PyObject *)made;
}

/* An iterator, a view or a cell, with its fields still to be set. */
PyObject *jitd_new_struct(PyTypeObject *type) {
    PyObject *made = INFALLIBLY(PyType_GenericAlloc(type, 0));
    if (type == &PyEnum_Type) ((Enumerator *)made)->one = Py_GetConstantBorrowed(Py_CONSTANT_ONE);
    return made;
}

/* It has no reference to its code or its namespaces yet, and its module and its closure are still to be set. */
PyObject *jitd_new_function(PyCodeObject *code, PyObject *globals, PyObject *builtins) {
    PyFunctionObject *function = INFALLIBLY(PyType_GenericAlloc(&PyFunction_Type, 0));
    PyObject *doc = code->co_flags & CO_HAS_DOCSTRING ? PyTuple_GET_ITEM(code->co_consts, 0) : Py_None;
    function->func_code = (PyObject *)code;
    function->func_globals = globals;
    function->func_builtins = builtins;
    function->func_name = Py_NewRef(code->co_name);
    function->func_qualname = Py_NewRef(code->co_qualname);
    function->func_doc = Py_NewRef(PyUnicode_Check(doc) ? doc : Py_None);
    const Record *record = jitd_record_in(PyThreadState_GetUnchecked(), code);
    function->vectorcall = record != NULL && record->is_called_from_c ? jitd_vectorcall : jitd_stock_vectorcall;
    _PyFunction_SetVersion(function, code->co_version);
    return (PyObject *)function;
}

static PyGenObject *allocate_generator(PyCodeObject *code) {
    PyTypeObject *type = code->co_flags & CO_COROUTINE ? &PyCoro_Type : code->co_flags & CO_GENERATOR ? &PyGen_Type : &PyAsyncGen_Type;
    PyGenObject *generator = PyObject_GC_NewVar(PyGenObject, type, _PyFrame_NumSlotsForCodeObject(code));
    if (generator == NULL) return NULL;
    memset(&generator->gi_weakreflist, 0, offsetof(PyGenObject, gi_iframe) - offsetof(PyGenObject, gi_weakreflist));
    return generator;
}

/* A generator, a coroutine or an asynchronous generator, which `jitd_bind_generator` has to complete. */
PyObject *jitd_new_generator(PyCodeObject *code, int64_t state) {
    PyGenObject *generator = INFALLIBLY(allocate_generator(code));
    generator->gi_frame_state = state;
    return (PyObject *)generator;
}

/* The frame has so many owned values of compiled code, as locals and then on its stack. It steals both references. */
void jitd_bind_generator(PyGenObject *generator, PyCodeObject *code, PyFunctionObject *function, uint32_t offset, uint32_t values) {
    Frame *frame = &generator->gi_iframe;
    generator->gi_name = Py_NewRef(function->func_name);
    generator->gi_qualname = Py_NewRef(function->func_qualname);
    _PyFrame_Initialize(PyThreadState_GetUnchecked(), frame, jitd_owned((PyObject *)function), NULL, code, values, NULL);
    Py_DECREF(code);
    for (uint32_t index = 0; index < values; index++) frame->localsplus[index] = jitd_owned((PyObject *)frame->localsplus[index].bits);
    frame->stackpointer = frame->localsplus + Py_MAX(values, (uint32_t)code->co_nlocalsplus);
    frame->instr_ptr += offset;
    frame->owner = FRAME_OWNED_BY_GENERATOR;
    /* Only now, since a debug build goes through its references. See `finish_retry` for one that is immortal. */
    if (!_Py_IsImmortal(generator)) PyObject_GC_Track(generator);
}

/* The address of a byte that has a bit for each function watcher. */
const uint8_t *jitd_function_watchers(void) {
    return jitd_places.function_watchers;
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
PyObject *jitd_convert_sequence(PyTypeObject *type, PyObject *sequence) {
    return jitd_without_error(type == &PyList_Type ? PySequence_List(sequence) : PySequence_Tuple(sequence));
}

PyObject *jitd_join_sequences(PyObject *left, PyObject *right) {
    return jitd_without_error(Py_TYPE(left)->tp_as_sequence->sq_concat(left, right));
}

PyObject *jitd_repeat_sequence(PyObject *sequence, PyLongObject *count) {
    if (!_PyLong_IsCompact(count)) return NULL;
    return jitd_without_error(Py_TYPE(sequence)->tp_as_sequence->sq_repeat(sequence, _PyLong_CompactValue(count)));
}

/* `[item] * count`, without the first list. */
PyObject *jitd_repeat_item(PyObject *item, PyLongObject *count) {
    PyObject *list = _PyLong_IsCompact(count) ? jitd_without_error(PyList_New(Py_MAX(_PyLong_CompactValue(count), 0))) : NULL;
    if (list == NULL) return NULL;
    PyObject **items = ((PyListObject *)list)->ob_item;
    Py_ssize_t length = Py_SIZE(list), references = _Py_IsImmortal(item) ? 0 : length;
    for (Py_ssize_t index = 0; index < length; index++) items[index] = item;
    for (Py_ssize_t index = 0; index < references; index++) Py_INCREF(item);
    return list;
}

PyObject *jitd_iterate(PyObject *collection) {
    return jitd_without_error(Py_TYPE(collection)->tp_iter(collection));
}

void jitd_clear_error(void) {
    PyErr_Clear();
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

Py_ssize_t jitd_compare_strings(PyObject *left, PyObject *right) {
    if (PyUnicode_GET_LENGTH(left) > 0 && PyUnicode_GET_LENGTH(right) > 0) {
        Py_ssize_t difference = (Py_ssize_t)PyUnicode_READ_CHAR(left, 0) - PyUnicode_READ_CHAR(right, 0);
        if (difference != 0) return difference;
    }
    return PyUnicode_Compare(left, right);
}

uintptr_t jitd_is_iterator(PyObject *object) {
    return PyIter_Check(object);
}
