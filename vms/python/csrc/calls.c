/* Calls whose target was not known when their code was compiled, and calls from C. */

#include "jitd.h"

vectorcallfunc jitd_stock_vectorcall;

enum { MAX_ARGUMENTS = 64 };

static bool has_only_positional_parameters(PyCodeObject *code) {
    int flags = code->co_flags & (CO_OPTIMIZED | CO_VARARGS | CO_VARKEYWORDS);
    return flags == CO_OPTIMIZED && code->co_kwonlyargcount == 0;
}

/* Whether all that comes before the code's first RESUME is the copying of free variables. */
static inline bool has_plain_prologue(PyCodeObject *code) {
    return code->_co_firsttraceable == (code->co_nfreevars > 0);
}

/* Calls a unit as compiled code does (see `translate/direct.rs`), so that a frame which returns needs no clearing. */
static PyObject *call_unit(PyThreadState *tstate, PyFunctionObject *function, Record *record, PyObject *const *args,
                           uint64_t owned) {
    /* The frame borrows from these two, which the callee may take from its function. */
    PyCodeObject *code = (PyCodeObject *)Py_NewRef(function->func_code);
    PyObject *closure = Py_XNewRef(function->func_closure);
    Frame *frame = (Frame *)tstate->datastack_top, *caller = tstate->current_frame;
    tstate->datastack_top += code->co_framesize;
    frame->f_executable = jitd_borrowed((PyObject *)code);
    frame->f_funcobj = jitd_borrowed((PyObject *)function);
    frame->f_globals = function->func_globals;
    frame->f_builtins = function->func_builtins;
    frame->f_locals = NULL;
    frame->frame_obj = NULL;
    frame->instr_ptr = _PyCode_CODE(code) + code->_co_firsttraceable;
    frame->stackpointer = frame->localsplus + code->co_nlocalsplus;
    memset(&frame->return_offset, 0, sizeof(void *));

    int lent = record->readonly_parameters;
    for (int index = 0; index < lent; index++) frame->localsplus[index] = jitd_borrowed(args[index]);
    for (int index = lent; index < code->co_argcount; index++) {
        frame->localsplus[index].bits = (uintptr_t)(owned >> index & 1 ? args[index] : Py_NewRef(args[index]));
    }
    for (int index = 0; index < code->co_nfreevars; index++) {
        frame->stackpointer[index - code->co_nfreevars] = jitd_borrowed(PyTuple_GET_ITEM(closure, index));
    }

    jitd_link_frame(tstate, frame);
    Status status = jitd_enter_unit(frame, tstate, record->entry);
    PyObject *result = status & STATUS_TAG ? jitd_finish_call(tstate, frame, status, record) : (PyObject *)status;
    tstate->current_frame = caller;
    tstate->py_recursion_remaining++;
    tstate->datastack_top = (PyObject **)frame;
    Py_XDECREF(closure);
    jitd_release_operands((PyObject **)args, owned & ((1ull << lent) - 1));
    Py_DECREF(code);
    return result;
}

static inline bool can_call_unit(PyThreadState *tstate, PyCodeObject *code, Record *record) {
    return record != NULL && !record->needs_real_frame && jitd_is_ready(tstate, record) && has_plain_prologue(code) &&
           code->co_argcount < MAX_ARGUMENTS && _PyThreadState_HasStackSpace(tstate, code->co_framesize);
}

/* Likewise, if the function has defaults for all parameters after the first `count`. ABSENT if not. */
static PyObject *call_unit_with_defaults(PyThreadState *tstate, PyFunctionObject *function, Record *record,
                                         PyObject *const *args, Py_ssize_t count, uint64_t owned) {
    Py_ssize_t wanted = ((PyCodeObject *)function->func_code)->co_argcount;
    PyObject *defaults = function->func_defaults, *all[MAX_ARGUMENTS];
    if (defaults == NULL || count > wanted || count + PyTuple_GET_SIZE(defaults) < wanted) return ABSENT;
    for (Py_ssize_t index = 0; index < wanted; index++) {
        all[index] = index < count ? args[index] : Py_NewRef(PyTuple_GET_ITEM(defaults, Py_SIZE(defaults) - wanted + index));
    }
    return call_unit(tstate, function, record, all, owned | ~0ull << count);
}

/* The arguments in the mask `owned` go to the callee, which may let them die before it returns. */
static inline PyObject *call_function(PyThreadState *tstate, PyObject *function, Record *record,
                                      PyObject *const *args, Py_ssize_t count, PyObject *names, uint64_t owned) {
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
    bool is_positional = names == NULL && has_only_positional_parameters(code);
    if (is_positional && can_call_unit(tstate, code, record)) {
        PyFunctionObject *object = (PyFunctionObject *)function;
        if (count == code->co_argcount) return call_unit(tstate, object, record, args, owned);
        PyObject *result = call_unit_with_defaults(tstate, object, record, args, count, owned);
        if (result != ABSENT) return result;
    }
    _PyStackRef references[MAX_ARGUMENTS], *places = references;
    Frame *frame = NULL;
    if (is_positional && count == code->co_argcount && _PyThreadState_HasStackSpace(tstate, code->co_framesize)) {
        frame = _PyFrame_PushUnchecked(tstate, jitd_borrowed(function), count, NULL);
        places = frame->localsplus;
    }
    for (Py_ssize_t index = 0, all = count + (names ? PyTuple_GET_SIZE(names) : 0); index < all; index++) {
        places[index] = owned >> index & 1 ? PyStackRef_FromPyObjectSteal(args[index]) : jitd_borrowed(args[index]);
    }
    if (frame == NULL) {
        PyObject *namespace = code->co_flags & CO_OPTIMIZED ? NULL : Py_NewRef(PyFunction_GET_GLOBALS(function));
        frame = _PyEvalFramePushAndInit(tstate, jitd_borrowed(function), namespace, references, count, names, NULL);
        if (frame == NULL) return NULL;
    }
    /* Binding a keyword can run guest code, which may replace the function's. */
    bool is_warm = record != NULL && _PyFrame_GetCode(frame) == code;
    return is_warm ? jitd_run_from_start(tstate, frame, record) : jitd_interpret(tstate, frame);
}

/* The vectorcall of a compiled function that C calls, which enters its unit without the interpreter. */
PyObject *jitd_vectorcall(PyObject *function, PyObject *const *args, size_t count, PyObject *names) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    Record *record = jitd_record_in(tstate, (PyCodeObject *)PyFunction_GET_CODE(function));
    Py_ssize_t positional = PyVectorcall_NARGS(count), all = positional + (names ? PyTuple_GET_SIZE(names) : 0);
    if (record == NULL || !jitd_has_stack(tstate) || !jitd_is_version_known(tstate)) {
        /* The interpreter then calls it without using the C stack. */
        PyFunctionObject *object = (PyFunctionObject *)function;
        if (object->vectorcall == jitd_vectorcall) object->vectorcall = jitd_stock_vectorcall;
    } else if (all <= MAX_ARGUMENTS) {
        /* The caller may have borrowed all this from something that the callee changes. */
        PyObject *owned[MAX_ARGUMENTS];
        for (Py_ssize_t index = 0; index < all; index++) owned[index] = Py_NewRef(args[index]);
        PyObject *result = call_function(tstate, Py_NewRef(function), record, owned, positional, names, ~0ull);
        Py_DECREF(function);
        return result;
    }
    return jitd_stock_vectorcall(function, args, count, names);
}

static bool is_python_function(PyObject *callable) {
    if (!PyFunction_Check(callable)) return false;
    vectorcallfunc vectorcall = ((PyFunctionObject *)callable)->vectorcall;
    return vectorcall == jitd_stock_vectorcall || vectorcall == jitd_vectorcall;
}

static PyObject *require_error(PyObject *callable) {
    return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_SystemError, "%R returned NULL without setting an exception", callable);
}

/* Calls a C function directly if its convention allows, as the interpreter's specialized calls do. */
static inline PyObject *call_native(PyObject *callable, PyObject **args, Py_ssize_t count, PyObject *names) {
    PyMethodDef *method = NULL;
    PyObject *self = NULL, **rest = args;
    if (PyCFunction_CheckExact(callable)) {
        method = ((PyCFunctionObject *)callable)->m_ml;
        self = PyCFunction_GET_SELF(callable);
    } else if (Py_IS_TYPE(callable, &PyMethodDescr_Type) && count > 0 && Py_IS_TYPE(args[0], PyDescr_TYPE(callable))) {
        method = ((PyMethodDescrObject *)callable)->d_method;
        self = *rest++;
    }
    Py_ssize_t given = args + count - rest;
    int convention = method ? method->ml_flags & ~METH_COEXIST : 0;
    PyObject *result;
    if (convention == (METH_FASTCALL | METH_KEYWORDS)) {
        result = _PyCFunctionFastWithKeywords_CAST(method->ml_meth)(self, rest, given, names);
    } else if (convention == METH_FASTCALL && names == NULL) {
        result = _PyCFunctionFast_CAST(method->ml_meth)(self, rest, given);
    } else if (names == NULL && convention == (given == 1 ? METH_O : METH_NOARGS) && given <= 1) {
        result = method->ml_meth(self, given == 1 ? *rest : NULL);
    } else {
        return PyObject_Vectorcall(callable, args, count | PY_VECTORCALL_ARGUMENTS_OFFSET, names);
    }
    return result ? result : require_error(callable);
}

static inline PyObject *poll_after(PyThreadState *tstate, PyObject *result) {
    if (result != NULL && jitd_handle_pending(tstate) < 0) Py_CLEAR(result);
    return result;
}

/* Follows a direct call of a C function that has failed, or after which the interpreter has work to do. */
PyObject *jitd_finish_native(PyThreadState *tstate, PyObject *callable, PyObject *result) {
    return result ? poll_after(tstate, result) : require_error(callable);
}

static inline PyObject *call(PyThreadState *tstate, PyObject **in, int given, PyObject *names, uint64_t owned) {
    PyObject *callable = in[0];
    if (in[1] == ABSENT && PyMethod_Check(callable)) {
        in[1] = PyMethod_GET_SELF(callable);
        owned &= ~2ull;
        callable = PyMethod_GET_FUNCTION(callable);
    }
    int first = in[1] == ABSENT ? 2 : 1, end = 2 + given;
    Py_ssize_t count = end - first - (names ? PyTuple_GET_SIZE(names) : 0);
    if (is_python_function(callable)) {
        Record *record = jitd_record_in(tstate, (PyCodeObject *)PyFunction_GET_CODE(callable));
        PyObject *result = call_function(tstate, callable, record, in + first, count, names, owned >> first);
        jitd_release_operands(in, owned & (1 | 1ull << end));
        return result;
    }
    PyObject *result = call_native(callable, in + first, count, names);
    jitd_release_operands(in, owned);
    return poll_after(tstate, result);
}

PyObject *jitd_call(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    return call(tstate, in, oparg, NULL, owned);
}

PyObject *jitd_call_with_names(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    return call(tstate, in, oparg, in[2 + oparg], owned);
}

/* Moves the arguments into the callee's frame, as the interpreter does. It steals the reference to the tuple. */
static PyObject *call_spread(PyThreadState *tstate, PyObject **in, PyObject *tuple, PyObject *names, uint64_t owned) {
    PyObject *args[MAX_ARGUMENTS], *key, *value;
    Py_ssize_t positional = PyTuple_GET_SIZE(tuple), count = 0, position = 0;
    for (; count < positional; count++) args[count] = Py_NewRef(PyTuple_GET_ITEM(tuple, count));
    for (; names != NULL && PyDict_Next(in[3], &position, &key, &value); count++) {
        PyTuple_SET_ITEM(names, count - positional, Py_NewRef(key));
        args[count] = Py_NewRef(value);
    }
    Py_DECREF(tuple);
    jitd_release_operands(in, owned & 8);
    Record *record = jitd_record_in(tstate, (PyCodeObject *)PyFunction_GET_CODE(in[0]));
    PyObject *result = call_function(tstate, in[0], record, args, positional, names, ~0ull);
    Py_XDECREF(names);
    jitd_release_operands(in, owned & 1);
    return result;
}

PyObject *jitd_call_unpacked(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    bool is_iterable = PyTuple_CheckExact(in[2]) || _Py_Check_ArgsIterable(tstate, in[0], in[2]) == 0;
    PyObject *args = is_iterable ? PySequence_Tuple(in[2]) : NULL, *names = NULL;
    jitd_release_operands(in, owned & 4);
    Py_ssize_t keywords = in[3] == ABSENT ? 0 : PyDict_GET_SIZE(in[3]);
    if (args != NULL && is_python_function(in[0]) && PyTuple_GET_SIZE(args) + keywords <= MAX_ARGUMENTS &&
        (keywords == 0 || DK_IS_UNICODE(((PyDictObject *)in[3])->ma_keys))) {
        if (keywords == 0 || (names = PyTuple_New(keywords)) != NULL) return call_spread(tstate, in, args, names, owned);
        Py_CLEAR(args);
    }
    PyObject *result = args ? PyObject_Call(in[0], args, in[3] == ABSENT ? NULL : in[3]) : NULL;
    jitd_release_operands(in, owned & 8);
    Py_XDECREF(args);
    jitd_release_operands(in, owned & 1);
    return poll_after(tstate, result);
}

/* A frame that compiled code has pushed borrows its code from the function. This makes each frame of `code`, or
 * with NULL every frame, own that reference. Their units must be invalid, since they would not release it. */
void jitd_own_code_in_frames(PyObject *code) {
    for (PyThreadState *tstate = jitd_interpreter->threads.head; tstate != NULL; tstate = tstate->next) {
        for (Frame *frame = tstate->current_frame; frame != NULL; frame = frame->previous) {
            if (frame->owner == FRAME_OWNED_BY_THREAD && (code == NULL || code == (PyObject *)_PyFrame_GetCode(frame))) {
                frame->f_executable = PyStackRef_MakeHeapSafe(frame->f_executable);
            }
        }
    }
}
