/* Operators, conversions, and the protocols of `for`, `with` and `await`. Part of operations.c. */

RETURNS(TO_BOOL, truth(PyObject_IsTrue(in[0])))
RETURNS(UNARY_NEGATIVE, PyNumber_Negative(in[0]))
RETURNS(UNARY_INVERT, PyNumber_Invert(in[0]))
RETURNS(CONVERT_VALUE, _PyEval_ConversionFuncs[oparg](in[0]))
RETURNS(FORMAT_SIMPLE, PyObject_Format(in[0], NULL))
RETURNS(FORMAT_WITH_SPEC, PyObject_Format(in[0], in[1]))
RETURNS(CALL_INTRINSIC_1, _PyIntrinsics_UnaryFunctions[oparg].func(tstate, in[0]))
RETURNS(CALL_INTRINSIC_2, _PyIntrinsics_BinaryFunctions[oparg].func(tstate, in[0], in[1]))
RETURNS(GET_AWAITABLE, _PyEval_GetAwaitable(in[0], oparg))
RETURNS(GET_ANEXT, _PyEval_GetANext(in[0]))

static PyObject *binary_operation(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    PyObject *result = _PyEval_BinaryOps[oparg](in[0], in[1]);
    uint64_t first = RELEASES_LEFT_FIRST ? 1 : 2;
    jitd_release_operands(in, owned & first);
    jitd_release_operands(in, owned & ~first);
    return result;
}

static PyObject *compare(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    PyObject *result = PyObject_RichCompare(in[0], in[1], oparg >> RELATION_SHIFT);
    jitd_release_operands(in, owned);
    if (result != NULL && oparg & COERCES_TO_BOOL && !PyBool_Check(result)) Py_SETREF(result, truth(PyObject_IsTrue(result)));
    return result;
}

#if SINCE_3_15
OPERATION(GET_ITER) {
    _PyStackRef iterator = _PyEval_GetIter(PyStackRef_FromPyObjectNew(in[0]), (_PyStackRef *)&in[1], oparg);
    return PyStackRef_IsError(iterator) ? NULL : PyStackRef_AsPyObjectSteal(iterator);
}
#else
OPERATION(GET_ITER) {
    return PyObject_GetIter(in[0]);
}

OPERATION(GET_YIELD_FROM_ITER) {
    if (!PyCoro_CheckExact(in[0])) return PyObject_GetIter(in[0]);
    if (_PyFrame_GetCode(frame)->co_flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE)) return Py_NewRef(in[0]);
    return PyErr_Format(PyExc_TypeError, "cannot 'yield from' a coroutine object in a non-coroutine generator");
}
#endif

OPERATION(GET_AITER) {
    PyTypeObject *type = Py_TYPE(in[0]);
    if (type->tp_as_async == NULL || type->tp_as_async->am_aiter == NULL) {
        return PyErr_Format(PyExc_TypeError, "'async for' requires an object with __aiter__ method, got %.100s",
                            type->tp_name);
    }
    PyObject *iterator = type->tp_as_async->am_aiter(in[0]);
    type = iterator ? Py_TYPE(iterator) : NULL;
    if (type != NULL && (type->tp_as_async == NULL || type->tp_as_async->am_anext == NULL)) {
        PyErr_Format(PyExc_TypeError,
                     "'async for' received an object from __aiter__ that does not implement __anext__: %.100s",
                     type->tp_name);
        Py_CLEAR(iterator);
    }
    return iterator;
}

OPERATION(LOAD_SPECIAL) {
    const _Py_SpecialMethod *special = &_Py_SpecialMethods[oparg];
    _PyStackRef found[] = {PyStackRef_NULL, PyStackRef_FromPyObjectNew(in[0])};
    int status = _PyObject_LookupSpecialMethod(special->name, found);
    if (status > 0) {
        in[1] = PyStackRef_IsNull(found[1]) ? ABSENT : PyStackRef_AsPyObjectSteal(found[1]);
        return PyStackRef_AsPyObjectSteal(found[0]);
    }
    if (status == 0) {
        bool can_suggest = _PyEval_SpecialMethodCanSuggest(in[0], oparg);
        PyErr_Format(PyExc_TypeError, can_suggest ? special->error_suggestion : special->error, in[0]);
    }
    PyStackRef_XCLOSE(found[0]);
    PyStackRef_XCLOSE(found[1]);
    return NULL;
}
