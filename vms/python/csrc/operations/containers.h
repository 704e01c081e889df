/* Building, indexing and unpacking. Part of operations.c. */

RETURNS(STORE_SUBSCR, done(PyObject_SetItem(in[1], in[2], in[0])))
RETURNS(DELETE_SUBSCR, done(PyObject_DelItem(in[0], in[1])))
RETURNS(BUILD_MAP, _PyDict_FromItems(in, 2, in + 1, 2, oparg))
RETURNS(BUILD_SLICE, PySlice_New(in[0], in[1], oparg == 3 ? in[2] : NULL))
RETURNS(BUILD_STRING, _PyUnicode_JoinArray(Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_STR), in, oparg))
RETURNS(BUILD_TEMPLATE, _PyTemplate_Build(in[0], in[1]))
RETURNS(LIST_APPEND, done(PyList_Append(in[0], in[oparg])))
RETURNS(SET_ADD, done(PySet_Add(in[0], in[oparg])))
RETURNS(SET_UPDATE, done(_PySet_Update(in[0], in[oparg])))
RETURNS(MAP_ADD, done(PyDict_SetItem(in[0], in[oparg], in[oparg + 1])))
RETURNS(MATCH_KEYS, _PyEval_MatchKeys(tstate, in[0], in[1]))
RETURNS(MATCH_MAPPING, truth(PyType_HasFeature(Py_TYPE(in[0]), Py_TPFLAGS_MAPPING)))
RETURNS(MATCH_SEQUENCE, truth(PyType_HasFeature(Py_TYPE(in[0]), Py_TPFLAGS_SEQUENCE)))

OPERATION(BINARY_SLICE) {
    PyObject *slice = PySlice_New(in[1], in[2], NULL);
    PyObject *result = slice ? PyObject_GetItem(in[0], slice) : NULL;
    Py_XDECREF(slice);
    return result;
}

OPERATION(STORE_SLICE) {
    if (PyList_CheckExact(in[1]) && PyList_CheckExact(in[0]) && jitd_can_slice(in[1], in[2], in[3])) {
        return done(jitd_store_slice(in[1], in[2], in[3], in[0]));
    }
    PyObject *slice = PySlice_New(in[2], in[3], NULL);
    int status = slice ? PyObject_SetItem(in[1], slice, in[0]) : -1;
    Py_XDECREF(slice);
    return done(status);
}

OPERATION(CONTAINS_OP) {
    int found = PySequence_Contains(in[1], in[0]);
    return truth(found < 0 ? found : found ^ oparg);
}

OPERATION(BUILD_LIST) {
    PyObject *list = PyList_New(oparg);
    for (int index = 0; list != NULL && index < oparg; index++) PyList_SET_ITEM(list, index, Py_NewRef(in[index]));
    return list;
}

OPERATION(BUILD_SET) {
    PyObject *set = PySet_New(NULL);
    for (int index = 0; set != NULL && index < oparg; index++) {
        if (PySet_Add(set, in[index]) < 0) Py_CLEAR(set);
    }
    return set;
}

OPERATION(BUILD_INTERPOLATION) {
    PyObject *format = oparg & 1 ? in[2] : Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_STR);
    return _PyInterpolation_Build(in[0], in[1], oparg >> 2, format);
}

OPERATION(LIST_EXTEND) {
    PyObject *items = in[oparg];
    if (_PyList_Extend((PyListObject *)in[0], items) != NULL) return Py_None;
    if (PyErr_ExceptionMatches(PyExc_TypeError) && Py_TYPE(items)->tp_iter == NULL && !PySequence_Check(items)) {
        PyErr_Format(PyExc_TypeError, "Value after * must be an iterable, not %.200s", Py_TYPE(items)->tp_name);
    }
    return NULL;
}

OPERATION(DICT_UPDATE) {
    if (PyDict_Update(in[0], in[oparg]) == 0) return Py_None;
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) return NULL;
#if SINCE_3_15
    PyObject *error = PyErr_GetRaisedException();
    if (PyObject_HasAttrStringWithError(in[oparg], "keys") != 0) {
        _PyErr_ChainExceptions1(error);
        return NULL;
    }
    Py_DECREF(error);
    return PyErr_Format(PyExc_TypeError, "'%T' object is not a mapping", in[oparg]);
#else
    return PyErr_Format(PyExc_TypeError, "'%.200s' object is not a mapping", Py_TYPE(in[oparg])->tp_name);
#endif
}

OPERATION(DICT_MERGE) {
    PyObject *callable = in[0], *keywords = in[3], *more = in[3 + oparg];
#if SINCE_3_15
    PyObject *repeated = NULL;
    if (_PyDict_MergeUniq(keywords, more, &repeated) == 0) return Py_None;
    _PyEval_FormatKwargsError(tstate, callable, more, repeated);
    Py_XDECREF(repeated);
#else
    if (_PyDict_MergeEx(keywords, more, 2) == 0) return Py_None;
    _PyEval_FormatKwargsError(tstate, callable, more);
#endif
    return NULL;
}

static PyObject *unpack_items(PyThreadState *tstate, PyObject **in, uint64_t owned, int before, int after) {
    PyObject *sequence = in[0];
    int count = before + 1 + after;
    _PyStackRef *items = (_PyStackRef *)in;
    bool is_unpacked = _PyEval_UnpackIterableStackRef(tstate, sequence, before, after, items + count);
    for (int index = 0; is_unpacked && index < count; index++) in[index] = PyStackRef_AsPyObjectSteal(items[index]);
    jitd_release_operands(&sequence, owned);
    return !is_unpacked ? NULL : count > 0 ? in[0] : Py_None;
}

static PyObject *unpack(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    return unpack_items(tstate, in, owned, oparg, -1);
}

static PyObject *unpack_starred(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    return unpack_items(tstate, in, owned, oparg & 0xFF, oparg >> 8);
}

OPERATION(GET_LEN) {
    Py_ssize_t length = PyObject_Length(in[0]);
    return length < 0 ? NULL : PyLong_FromSsize_t(length);
}

OPERATION(MATCH_CLASS) {
    PyObject *attributes = _PyEval_MatchClass(tstate, in[0], in[1], oparg, in[2]);
    return attributes != NULL || PyErr_Occurred() ? attributes : Py_None;
}

/* `text += more`, which steals the reference to the text so that it can grow in place. */
PyObject *jitd_append_string(PyObject *text, PyObject *more) {
    PyUnicode_Append(&text, more);
    return text;
}
