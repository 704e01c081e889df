/* Variables, attributes, imports and new functions. Part of operations.c. */

static PyObject *undefined(PyThreadState *tstate, PyObject *name) {
    _PyEval_FormatExcCheckArg(tstate, PyExc_NameError, "name '%.200s' is not defined", name);
    return NULL;
}

static PyObject *unbound(PyThreadState *tstate, Frame *frame, int local) {
    _PyEval_FormatExcUnbound(tstate, _PyFrame_GetCode(frame), local);
    return NULL;
}

static PyObject *global_named(Frame *frame, PyObject *name) {
    _PyStackRef value;
    _PyEval_LoadGlobalStackRef(frame->f_globals, frame->f_builtins, name, &value);
    return PyStackRef_IsNull(value) ? NULL : PyStackRef_AsPyObjectSteal(value);
}

RETURNS(LOAD_GLOBAL, global_named(frame, NAME(oparg >> 1)))
RETURNS(STORE_GLOBAL, done(PyDict_SetItem(frame->f_globals, NAME(oparg), in[0])))
RETURNS(LOAD_LOCALS, frame->f_locals ? Py_NewRef(frame->f_locals) : PyErr_Format(PyExc_SystemError, "no locals found"))
RETURNS(LOAD_DEREF, CELL(oparg)->ob_ref ? Py_NewRef(CELL(oparg)->ob_ref) : unbound(tstate, frame, oparg))
RETURNS(STORE_ATTR, done(PyObject_SetAttr(in[1], NAME(oparg), in[0])))
RETURNS(DELETE_ATTR, done(PyObject_DelAttr(in[0], NAME(oparg))))

OPERATION(DELETE_GLOBAL) {
    int found = PyDict_Pop(frame->f_globals, NAME(oparg), NULL);
    return found == 0 ? undefined(tstate, NAME(oparg)) : done(found);
}

OPERATION(LOAD_NAME) {
    bool is_dict = frame->f_locals != NULL && PyDict_CheckExact(frame->f_locals);
    PyObject **place = is_dict ? jitd_dict_place((PyDictObject *)frame->f_locals, NAME(oparg)) : NULL;
    PyObject *value = IS_OBJECT(place) && *place ? Py_NewRef(*place) : _PyEval_LoadName(tstate, frame, NAME(oparg));
#if SINCE_3_15
    if (value != NULL && PyLazyImport_CheckExact(value)) {
        Py_SETREF(value, _PyImport_LoadLazyImportTstate(tstate, value));
        if (value != NULL && PyDict_SetItem(frame->f_globals, NAME(oparg), value) < 0) Py_CLEAR(value);
    }
#endif
    return value;
}

OPERATION(STORE_NAME) {
    if (frame->f_locals == NULL) return PyErr_Format(PyExc_SystemError, "no locals found when storing %R", NAME(oparg));
    return done((PyDict_CheckExact(frame->f_locals) ? PyDict_SetItem : PyObject_SetItem)(frame->f_locals, NAME(oparg), in[0]));
}

OPERATION(DELETE_NAME) {
    if (frame->f_locals == NULL) return PyErr_Format(PyExc_SystemError, "no locals when deleting %R", NAME(oparg));
    return PyObject_DelItem(frame->f_locals, NAME(oparg)) < 0 ? undefined(tstate, NAME(oparg)) : Py_None;
}

OPERATION(LOAD_FAST_CHECK) {
    _PyStackRef value = frame->localsplus[oparg];
    if (!PyStackRef_IsNull(value)) return PyStackRef_AsPyObjectNew(value);
    _PyEval_FormatExcCheckArg(tstate, PyExc_UnboundLocalError,
                              "cannot access local variable '%s' where it is not associated with a value",
                              PyTuple_GET_ITEM(_PyFrame_GetCode(frame)->co_localsplusnames, oparg));
    return NULL;
}

OPERATION(DELETE_DEREF) {
    return CELL(oparg)->ob_ref ? done(PyCell_Set((PyObject *)CELL(oparg), NULL)) : unbound(tstate, frame, oparg);
}

OPERATION(LOAD_FROM_DICT_OR_DEREF) {
    PyObject *value, *name = PyTuple_GET_ITEM(_PyFrame_GetCode(frame)->co_localsplusnames, oparg);
    return PyMapping_GetOptionalItem(in[0], name, &value) != 0 ? value : LOAD_DEREF_body(tstate, frame, in, oparg);
}

OPERATION(LOAD_FROM_DICT_OR_GLOBALS) {
    PyObject *value;
    return PyMapping_GetOptionalItem(in[0], NAME(oparg), &value) != 0 ? value : global_named(frame, NAME(oparg));
}

OPERATION(LOAD_BUILD_CLASS) {
    PyObject *builder;
    if (PyMapping_GetOptionalItemString(frame->f_builtins, "__build_class__", &builder) != 0) return builder;
    return PyErr_Format(PyExc_NameError, "__build_class__ not found");
}

OPERATION(SETUP_ANNOTATIONS) {
    if (frame->f_locals == NULL) return PyErr_Format(PyExc_SystemError, "no locals found when setting up annotations");
    PyObject *annotations;
    int status = PyMapping_GetOptionalItemString(frame->f_locals, "__annotations__", &annotations);
    if (status == 0) {
        annotations = PyDict_New();
        status = annotations ? PyMapping_SetItemString(frame->f_locals, "__annotations__", annotations) : -1;
    }
    Py_XDECREF(annotations);
    return done(status);
}

OPERATION(LOAD_ATTR) {
    if (!(oparg & 1)) return PyObject_GetAttr(in[0], NAME(oparg >> 1));
    PyObject *attribute = NULL;
    in[1] = _PyObject_GetMethod(in[0], NAME(oparg >> 1), &attribute) ? Py_NewRef(in[0]) : ABSENT;
    return attribute;
}

static PyObject *load_super_attribute(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    Frame *frame = tstate->current_frame;
    PyObject *attribute, *name = NAME(oparg >> 2);
    int is_method = 0;
    if (in[0] == (PyObject *)&PySuper_Type && PyType_Check(in[1])) {
        bool may_bind_late = oparg & 1 && Py_TYPE(in[2])->tp_getattro == PyObject_GenericGetAttr;
        attribute = _PySuper_Lookup((PyTypeObject *)in[1], in[2], name, may_bind_late ? &is_method : NULL);
    } else {
        PyObject *proxy = PyObject_Vectorcall(in[0], in + 1, oparg & 2, NULL);
        attribute = proxy ? PyObject_GetAttr(proxy, name) : NULL;
        Py_XDECREF(proxy);
    }
    PyObject *self = attribute != NULL && is_method ? Py_NewRef(in[2]) : ABSENT;
    jitd_release_operands(in, owned);
    in[1] = self;
    return attribute;
}

OPERATION(IMPORT_NAME) {
#if SINCE_3_15
    PyObject *builtins = frame->f_builtins, *globals = frame->f_globals, *name = NAME(oparg >> 2);
    if (oparg & 2) return _PyEval_ImportName(tstate, builtins, globals, frame->f_locals, name, in[1], in[0]);
    return _PyEval_LazyImportName(tstate, builtins, globals, frame->f_locals, name, in[1], in[0], oparg & 1);
#else
    return _PyEval_ImportName(tstate, frame, NAME(oparg), in[1], in[0]);
#endif
}

OPERATION(IMPORT_FROM) {
#if SINCE_3_15
    if (PyLazyImport_CheckExact(in[0])) return _PyEval_LazyImportFrom(tstate, frame, in[0], NAME(oparg));
#endif
    return _PyEval_ImportFrom(tstate, in[0], NAME(oparg));
}

OPERATION(MAKE_FUNCTION) {
    PyObject *function = PyFunction_New(in[0], frame->f_globals);
    if (function != NULL) _PyFunction_SetVersion((PyFunctionObject *)function, ((PyCodeObject *)in[0])->co_version);
    return function;
}

OPERATION(SET_FUNCTION_ATTRIBUTE) {
    *(PyObject **)((char *)in[1] + _Py_FunctionAttributeOffsets[oparg]) = Py_NewRef(in[0]);
    if (!SINCE_3_15 && oparg == MAKE_FUNCTION_ANNOTATE && PyFunction_Check(in[0])) {
        PyObject *name = PyUnicode_FromFormat("%U.__annotate__", ((PyFunctionObject *)in[1])->func_qualname);
        if (name == NULL) return NULL;
        Py_SETREF(((PyFunctionObject *)in[0])->func_qualname, name);
    }
    return Py_NewRef(in[1]);
}
