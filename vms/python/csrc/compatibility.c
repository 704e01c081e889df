/* CPython promises nothing of its private layouts, and a mismatch would be silent. So every private field and static
 * object that jitd uses is checked before its first use. places.c has those that are known to move.
 *
 * Where CPython publishes an offset for debuggers, that is compared with ours. Any other field is probed:
 * CPython's own functions set or read it, and we must find the same value where our headers say it is. A
 * pointer is followed only after it has passed. What the stable ABI fixes needs no check.
 *
 * A size proves little: it changes with fields that we never use, and stays when one takes another's padding. */

#include "jitd.h"
#include "probes.h"

#include <internal/pycore_debug_offsets.h>
#include <internal/pycore_list.h>
#include <internal/pycore_magic_number.h>
#include <internal/pycore_moduleobject.h>
#include <internal/pycore_opcode_utils.h>
#include <internal/pycore_tuple.h>

bool jitd_small_lists_shrink;

#define REQUIRE_PUBLISHED(name, part) \
    REQUIRE(name, memcmp(&built.part, &_PyRuntime.debug_offsets.part, sizeof built.part) == 0)

static bool is_named(PyObject *object, const char *name) {
    SAMPLE interned = PyUnicode_InternFromString(name);
    return interned == object;
}

static const char *check_published(void) {
    _Py_DebugOffsets built = _Py_DebugOffsets_INIT(_Py_Debug_Cookie);
    built.thread_state.size = _PyRuntime.debug_offsets.thread_state.size;
    REQUIRE("version", Py_Version >> 16 == PY_VERSION_HEX >> 16);
    REQUIRE("bytecode", PyImport_GetMagicNumber() == PYC_MAGIC_NUMBER_TOKEN);
    REQUIRE_PUBLISHED("version", free_threaded);
    REQUIRE("build for debugging (Py_REF_DEBUG)", (PySys_GetObject("gettotalrefcount") != NULL) == TOTALS_REFERENCES);
    REQUIRE_PUBLISHED("_PyRuntime._finalizing", runtime_state.finalizing);
    REQUIRE_PUBLISHED("interp->gc", interpreter_state.gc);
    REQUIRE_PUBLISHED("interp->gc", gc.collecting);
    REQUIRE_PUBLISHED("interp->threads", interpreter_state.threads_head);
    /* Among them are `tstate->next`, `tstate->interp`, `tstate->current_frame`, `tstate->base_frame` and
     * `tstate->datastack_chunk`. */
    REQUIRE_PUBLISHED("thread state", thread_state);
    REQUIRE_PUBLISHED("tstate->eval_breaker", debugger_support.eval_breaker);
    REQUIRE_PUBLISHED("frame", interpreter_frame);
    REQUIRE_PUBLISHED("generator", gen_object);
    REQUIRE_PUBLISHED("code object", code_object);
    REQUIRE_PUBLISHED("object header", pyobject);
    REQUIRE_PUBLISHED("type", type_object);
    REQUIRE_PUBLISHED("tuple", tuple_object);
    REQUIRE_PUBLISHED("list", list_object);
    REQUIRE_PUBLISHED("set", set_object);
    REQUIRE_PUBLISHED("dict", dict_object);
    REQUIRE_PUBLISHED("float", float_object);
    REQUIRE_PUBLISHED("int", long_object);
    REQUIRE_PUBLISHED("bytes", bytes_object);
    REQUIRE_PUBLISHED("str", unicode_object);
    return NULL;
}

/* Compiled code computes the address of a cached int from that of zero. */
static bool finds_small_ints(void) {
    PyLongObject *zero = (PyLongObject *)Py_GetConstantBorrowed(Py_CONSTANT_ZERO);
    for (long number = -_PY_NSMALLNEGINTS - 1; number <= _PY_NSMALLPOSINTS; number++) {
        SAMPLE made = PyLong_FromLong(number);
        bool is_small = number >= -_PY_NSMALLNEGINTS && number < _PY_NSMALLPOSINTS;
        if (is_small != (made == (PyObject *)(zero + number))) return false;
    }
    return true;
}

static const char *check_runtime(void) {
    REQUIRE("_PyRuntime.interpreters", _PyRuntime.interpreters.main == PyInterpreterState_Main());
    REQUIRE("tstate->state", PyThreadState_Get()->state == _Py_THREAD_ATTACHED);
    REQUIRE("cache of ints", finds_small_ints());
    REQUIRE("table of special methods", is_named(_Py_SpecialMethods[SPECIAL___AEXIT__].name, "__aexit__"));
    REQUIRE("function", PyFunction_Type.tp_basicsize == sizeof(PyFunctionObject) &&
                            PyFunction_Type.tp_vectorcall_offset == offsetof(PyFunctionObject, vectorcall) &&
                            PyFunction_Type.tp_weaklistoffset == offsetof(PyFunctionObject, func_weakreflist) &&
                            _Py_FunctionAttributeOffsets[MAKE_FUNCTION_CLOSURE] == offsetof(PyFunctionObject, func_closure) &&
                            _Py_FunctionAttributeOffsets[MAKE_FUNCTION_DEFAULTS] == offsetof(PyFunctionObject, func_defaults));
    return NULL;
}

/* This changes between patch releases too. A filter gives no length, so `list` guesses one and then finds no item. */
static bool shrinks_small_lists(void) {
    SAMPLE nothing = PyObject_CallFunction((PyObject *)&PyFilter_Type, "O()", Py_None);
    SAMPLE list = nothing ? PySequence_List(nothing) : NULL;
    return list != NULL && ((PyListObject *)list)->allocated == 0;
}

static const char *check_interpreter(void) {
    PyInterpreterState *interp = PyInterpreterState_Get();
    /* It cannot be set and cleared again, but lies between `runtime` and `gc`. */
    REQUIRE("interp->_finalizing", interp->runtime == &_PyRuntime);
    jitd_small_lists_shrink = shrinks_small_lists();
    return NULL;
}

static bool finds_recursion_depth(PyThreadState *tstate) {
    int limit = Py_GetRecursionLimit(), remaining = tstate->py_recursion_remaining;
    if (limit == INT_MAX) return tstate->py_recursion_limit == limit;
    Py_SetRecursionLimit(limit + 1);
    bool is_found = tstate->py_recursion_limit == limit + 1 && tstate->py_recursion_remaining == remaining + 1;
    Py_SetRecursionLimit(limit);
    return is_found;
}

static bool finds_tracing(PyThreadState *tstate) {
    int depth = tstate->tracing;
    PyThreadState_EnterTracing(tstate);
    bool is_found = tstate->tracing == depth + 1;
    PyThreadState_LeaveTracing(tstate);
    return is_found && (depth > 0 || tstate->what_event == -1);
}

static bool finds_exceptions(PyThreadState *tstate) {
    SAMPLE exception = PyObject_CallNoArgs(PyExc_Exception);
    PyErr_SetRaisedException(Py_XNewRef(exception));
    bool is_found = exception != NULL && tstate->current_exception == exception;
    PyErr_Clear();
    if (!is_found || tstate->exc_info == NULL) return false;
    PyObject *handled = tstate->exc_info->exc_value;
    tstate->exc_info->exc_value = exception;
    SAMPLE reported = PyErr_GetHandledException();
    tstate->exc_info->exc_value = handled;
    return reported == exception;
}

static bool finds_origin_tracking(PyThreadState *tstate) {
    PyObject *get = PySys_GetObject("get_coroutine_origin_tracking_depth");
    PyObject *set = PySys_GetObject("set_coroutine_origin_tracking_depth");
    SAMPLE depth = get && set ? PyObject_CallNoArgs(get) : NULL;
    if (depth == NULL) return false;
    Py_XDECREF(PyObject_CallFunction(set, "i", 12345));
    bool is_found = tstate->coroutine_origin_tracking_depth == 12345;
    Py_XDECREF(PyObject_CallOneArg(set, depth));
    return is_found;
}

static const char *check_thread(void) {
    PyThreadState *tstate = PyThreadState_Get();
    REQUIRE("tstate->id", tstate->id == PyThreadState_GetID(tstate));
    REQUIRE("tstate->py_recursion_remaining or tstate->py_recursion_limit", finds_recursion_depth(tstate));
    REQUIRE("tstate->tracing or tstate->what_event", finds_tracing(tstate));
    REQUIRE("tstate->current_exception or tstate->exc_info", finds_exceptions(tstate));
    REQUIRE("tstate->coroutine_origin_tracking_depth", finds_origin_tracking(tstate));
    _PyStackChunk *chunk = tstate->datastack_chunk;
    REQUIRE("tstate->datastack_top or tstate->datastack_limit",
            chunk == NULL || ((char *)tstate->datastack_limit == (char *)chunk + chunk->size &&
                              tstate->datastack_top > chunk->data && tstate->datastack_top < tstate->datastack_limit));
    return NULL;
}

/* On the frame that called the check, if there is one. */
static const char *check_frame(void) {
    REQUIRE("frame object", PyFrame_Type.tp_basicsize == offsetof(PyFrameObject, _f_frame_data) + offsetof(Frame, localsplus));
    REQUIRE("generator", PyGen_Type.tp_weaklistoffset == offsetof(PyGenObject, gi_weakreflist));
    PyFrameObject *object = PyEval_GetFrame();
    if (object == NULL) return NULL;
    Frame *frame = _PyFrame_GetFirstComplete(PyThreadState_Get()->current_frame);
    REQUIRE("frame", frame->frame_obj == object && frame->f_globals == PyEval_GetGlobals() &&
                         frame->f_builtins == PyEval_GetBuiltins());
    REQUIRE("frame object", object->f_frame == frame);
    PyFunctionObject *function = _PyFrame_GetFunction(frame);
    REQUIRE("function", function->func_globals == frame->f_globals && function->func_builtins == frame->f_builtins);
    return NULL;
}

static bool finds_value(PyObject *dict, PyObject *key, PyObject *value) {
    PyDictKeysObject *keys = ((PyDictObject *)dict)->ma_keys;
    if (keys->dk_nentries != 1 || DK_SIZE(keys) != 8 || DK_IS_UNICODE(keys) != PyUnicode_CheckExact(key)) return false;
    return (DK_IS_UNICODE(keys) ? DK_UNICODE_ENTRIES(keys)->me_value : DK_ENTRIES(keys)->me_value) == value;
}

static const char *check_dicts(void) {
    SAMPLE name = PyUnicode_InternFromString("name");
    SAMPLE by_name = Py_BuildValue("{OO}", name, Py_True);
    SAMPLE by_object = Py_BuildValue("{OO}", Py_None, Py_True);
    REQUIRE("dict keys", by_name && by_object && finds_value(by_name, name, Py_True) && finds_value(by_object, Py_None, Py_True));

    REQUIRE("class", PyType_Type.tp_basicsize == sizeof(PyHeapTypeObject));
    SAMPLE class = PyObject_CallFunction((PyObject *)&PyType_Type, "s(){}", "Sample");
    SAMPLE instance = class ? PyObject_CallNoArgs(class) : NULL;
    REQUIRE("class", instance != NULL && PyObject_SetAttr(instance, name, Py_True) == 0 &&
                         PyType_HasFeature(Py_TYPE(instance), Py_TPFLAGS_INLINE_VALUES));
    PyDictValues *values = _PyObject_InlineValues(instance);
    REQUIRE("inline values", values->valid == 1 && values->size == 1 && values->values[0] == Py_True &&
                                 values->capacity > 1 && values->capacity <= SHARED_KEYS_MAX_SIZE);
    SAMPLE dict = PyObject_GenericGetDict(instance, NULL);
    REQUIRE("instance dict", dict != NULL && (PyObject *)_PyObject_ManagedDictPointer(instance)->dict == dict);
    REQUIRE("shared keys", ((PyHeapTypeObject *)class)->ht_cached_keys == ((PyDictObject *)dict)->ma_keys);
    return NULL;
}

/* One that has given its first item. */
static PyObject *started_iterator(PyObject *iterable) {
    PyObject *iterator = iterable ? PyObject_GetIter(iterable) : NULL;
    if (iterator != NULL) Py_XDECREF(PyIter_Next(iterator));
    return iterator;
}

/* Lists and tuples have iterators of one layout. */
static bool finds_position(PyObject *sequence) {
    SAMPLE iterator = started_iterator(sequence);
    _PyListIterObject *fields = (_PyListIterObject *)iterator;
    return iterator != NULL && fields->it_index == 1 && (PyObject *)fields->it_seq == sequence;
}

static const char *check_objects(void) {
    SAMPLE list = Py_BuildValue("[ii]", 1, 2);
    SAMPLE tuple = Py_BuildValue("(ii)", 1, 2);
    REQUIRE("list iterator", finds_position(list));
    REQUIRE("tuple iterator", finds_position(tuple));
    SAMPLE range = PyObject_CallFunction((PyObject *)&PyRange_Type, "iii", 2, 20, 3);
    SAMPLE iterator = started_iterator(range);
    _PyRangeIterObject *numbers = (_PyRangeIterObject *)iterator;
    REQUIRE("range iterator", iterator != NULL && numbers->start == 5 && numbers->step == 3 && numbers->len == 5);
    SAMPLE module = PyModule_New("sample");
    REQUIRE("module", module != NULL && ((PyModuleObject *)module)->md_dict == PyModule_GetDict(module));
    SAMPLE cell = PyCell_New(Py_True);
    REQUIRE("cell", cell != NULL && ((PyCellObject *)cell)->ob_ref == Py_True);
    SAMPLE method = PyMethod_New(Py_True, Py_False);
    REQUIRE("method", method != NULL && PyMethod_GET_FUNCTION(method) == Py_True && PyMethod_GET_SELF(method) == Py_False);
    SAMPLE bytes = PyByteArray_FromStringAndSize("ab", 2);
    REQUIRE("bytearray", bytes != NULL && ((PyByteArrayObject *)bytes)->ob_start == PyByteArray_AsString(bytes));
    SAMPLE memory = PyMemoryView_FromObject(bytes);
    PyMemoryViewObject *view = (PyMemoryViewObject *)memory;
    REQUIRE("memoryview", memory != NULL && view->view.buf == PyByteArray_AsString(bytes) &&
                              view->view.shape == view->ob_array && view->view.strides == view->view.shape + 1);
    return NULL;
}

static bool is_pair(PyObject *tuple, PyObject *first, PyObject *second) {
    return tuple != NULL && PyTuple_GET_ITEM(tuple, 0) == first && PyTuple_GET_ITEM(tuple, 1) == second;
}

static const char *check_iterators(void) {
    PyObject *one = Py_GetConstantBorrowed(Py_CONSTANT_ONE), *zero = Py_GetConstantBorrowed(Py_CONSTANT_ZERO);
    SAMPLE dict = Py_BuildValue("{OOiiiiii}", Py_None, Py_True, 1, 1, 2, 2, 3, 3);
    SAMPLE view = dict ? PyObject_CallMethod(dict, "items", NULL) : NULL;
    REQUIRE("dict view", view != NULL && Py_TYPE(view)->tp_basicsize == sizeof(_PyDictViewObject) &&
                             (PyObject *)((_PyDictViewObject *)view)->dv_dict == dict);
    SAMPLE items = started_iterator(view);
    DictIterator *entries = (DictIterator *)items;
    REQUIRE("dict iterator", items != NULL && Py_TYPE(items)->tp_basicsize == sizeof *entries && (PyObject *)entries->dict == dict &&
                                 entries->used == 4 && entries->position == 1 && entries->left == 3 &&
                                 is_pair(entries->pair, Py_None, Py_True));

    SAMPLE list = Py_BuildValue("[OOO]", Py_True, Py_None, Py_False);
    SAMPLE reversed = list ? PyObject_CallOneArg((PyObject *)&PyReversed_Type, list) : NULL;
    REQUIRE("reversed list iterator", reversed != NULL && Py_TYPE(reversed)->tp_basicsize == sizeof(_PyListIterObject) &&
                                          ((_PyListIterObject *)reversed)->it_index == 2 &&
                                          (PyObject *)((_PyListIterObject *)reversed)->it_seq == list);
    SAMPLE enumerated = PyObject_CallOneArg((PyObject *)&PyEnum_Type, reversed);
    Py_XDECREF(started_iterator(enumerated));
    Enumerator *enumerator = (Enumerator *)enumerated;
    REQUIRE("enumerate", enumerated != NULL && PyEnum_Type.tp_basicsize == sizeof *enumerator && enumerator->count == 1 &&
                             enumerator->iterator == reversed && enumerator->long_count == NULL && enumerator->one == one &&
                             is_pair(enumerator->pair, zero, Py_False));
    SAMPLE zipped = PyObject_CallFunctionObjArgs((PyObject *)&PyZip_Type, reversed, reversed, NULL);
    Py_XDECREF(started_iterator(zipped));
    Zipper *zipper = (Zipper *)zipped;
    REQUIRE("zip", zipped != NULL && PyZip_Type.tp_basicsize == sizeof *zipper && zipper->width == 2 && !zipper->is_strict &&
                       is_pair(zipper->iterators, reversed, reversed) && is_pair(zipper->items, Py_None, Py_True));
    return NULL;
}

/* What differs, or NULL. Each check relies on those before it. */
const char *jitd_check_layouts(void) {
    const char *(*const checks[])(void) = {
        check_published, check_runtime, check_interpreter, check_thread, jitd_find_places, check_frame, check_dicts,
        check_objects, check_iterators,
    };
    const char *difference = NULL;
    for (size_t index = 0; difference == NULL && index < Py_ARRAY_LENGTH(checks); index++) {
        difference = checks[index]();
        PyErr_Clear();
    }
    return difference;
}
