/* Raising and handling. Part of operations.c. */

static PyObject *raise_again(Frame *frame, PyObject *exception) {
    PyErr_SetRaisedException(Py_NewRef(exception));
    frame->return_offset = RERAISED;
    return NULL;
}

/* An exception from a class or an instance. */
static PyObject *instantiate(PyObject *given, const char *complaint) {
    if (PyExceptionInstance_Check(given)) return Py_NewRef(given);
    if (!PyExceptionClass_Check(given)) return PyErr_Format(PyExc_TypeError, "%s", complaint);
    PyObject *made = PyObject_CallNoArgs(given);
    if (made != NULL && !PyExceptionInstance_Check(made)) {
        PyErr_Format(PyExc_TypeError, "calling %R should have returned an instance of BaseException, not %R", given,
                     Py_TYPE(made));
        Py_CLEAR(made);
    }
    return made;
}

static bool set_cause(PyObject *exception, PyObject *given) {
    PyObject *cause = NULL;
    if (given != Py_None && !(cause = instantiate(given, "exception causes must derive from BaseException"))) {
        return false;
    }
    PyException_SetCause(exception, cause);
    return true;
}

OPERATION(RAISE_VARARGS) {
    if (oparg == 0) {
        PyObject *handled = PyErr_GetHandledException();
        if (handled == NULL) return PyErr_Format(PyExc_RuntimeError, "No active exception to reraise");
        raise_again(frame, handled);
        Py_DECREF(handled);
        return NULL;
    }
    PyObject *exception = instantiate(in[0], "exceptions must derive from BaseException");
    if (exception != NULL && (oparg == 1 || set_cause(exception, in[1]))) {
        PyErr_SetObject(PyExceptionClass_Check(in[0]) ? in[0] : PyExceptionInstance_Class(exception), exception);
    }
    Py_XDECREF(exception);
    return NULL;
}

OPERATION(RERAISE) {
    if (oparg > 0) {
        _PyStackRef position = {.bits = (uintptr_t)in[0]};
        frame->instr_ptr = _PyFrame_GetBytecode(frame) + PyStackRef_UntagInt(position);
    }
    return raise_again(frame, in[oparg]);
}

OPERATION(END_ASYNC_FOR) {
    return PyErr_GivenExceptionMatches(in[1], PyExc_StopAsyncIteration) ? Py_None : raise_again(frame, in[1]);
}

OPERATION(PUSH_EXC_INFO) {
    PyObject *previous = tstate->exc_info->exc_value;
    tstate->exc_info->exc_value = Py_NewRef(in[0]);
    in[1] = Py_NewRef(in[0]);
    return previous ? previous : Py_None;
}

OPERATION(POP_EXCEPT) {
    Py_XSETREF(tstate->exc_info->exc_value, in[0] == Py_None ? NULL : Py_NewRef(in[0]));
    return Py_None;
}

OPERATION(CHECK_EXC_MATCH) {
    return _PyEval_CheckExceptTypeValid(tstate, in[1]) < 0 ? NULL : truth(PyErr_GivenExceptionMatches(in[0], in[1]));
}

static PyObject *check_group_match(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    PyObject *match = NULL, *rest = NULL;
    bool is_split = _PyEval_CheckExceptStarTypeValid(tstate, in[1]) == 0 &&
                    _PyEval_ExceptionGroupMatch(tstate->current_frame, in[0], in[1], &match, &rest) == 0;
    jitd_release_operands(in, owned);
    if (!is_split) return NULL;
    if (match != Py_None) PyErr_SetHandledException(match);
    in[1] = match;
    return rest;
}

OPERATION(WITH_EXCEPT_START) {
    PyObject *traceback = PyException_GetTraceback(in[4]);
    PyObject *args[] = {in[1], PyExceptionInstance_Class(in[4]), in[4], traceback ? traceback : Py_None};
    bool is_bound = in[1] == ABSENT;
    PyObject *result = PyObject_Vectorcall(in[0], args + is_bound, 4 - is_bound, NULL);
    Py_XDECREF(traceback);
    return result;
}
