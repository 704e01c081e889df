/* The callbacks for the local `sys.monitoring` events of warm code, which cost cold code nothing.
 *
 * PY_START and JUMP count calls and back edges, and enter compiled code. INSTRUCTION feeds the profiler. A
 * callback that returns DISABLE gets no more events from that instruction until they are set again. */

#include "jitd.h"

static PyObject *disable;

/* The frame that an event is about. A program can get at the callbacks, and call them itself. */
static Frame *frame_of_event(PyThreadState *tstate, int event, PyObject *const *args) {
    Frame *frame = tstate->current_frame;
    bool is_real = tstate->what_event == event && tstate->tracing == 1;
    return is_real && PyStackRef_AsPyObjectBorrow(frame->f_executable) == args[0] ? frame : NULL;
}

static int offset_of(PyObject *bytes) {
    return _PyLong_CompactValue((PyLongObject *)bytes) / sizeof(_Py_CODEUNIT);
}

static PyObject *enter_from_event(PyThreadState *tstate, Record *record, int offset) {
    jitd_enter_from_event(tstate, record, offset);
    bool is_useless = record->is_entry_useless;
    record->is_entry_useless = false;
    return is_useless ? Py_NewRef(disable) : Py_None;
}

static PyObject *on_start(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    Frame *frame = count == 2 ? frame_of_event(tstate, PY_MONITORING_EVENT_PY_START, args) : NULL;
    Record *record = frame ? jitd_record_in(tstate, (PyCodeObject *)args[0]) : NULL;
    if (record == NULL) Py_RETURN_NONE;
    /* Only the interpreter resumes an asynchronous generator, so a unit for its start would not pay. */
    if (((PyCodeObject *)args[0])->co_flags & CO_ASYNC_GENERATOR) return Py_NewRef(disable);
    PyFunctionObject *function = _PyFrame_GetFunction(frame);
    bool is_called_from_c = frame->previous->owner == FRAME_OWNED_BY_INTERPRETER && frame->owner == FRAME_OWNED_BY_THREAD;
    /* Only a tick sets `entry`, which compiled callers need, so the event stays on until then. */
    if (record->is_small && record->entry != jitd_decline && !is_called_from_c) return Py_NewRef(disable);
    if (is_called_from_c && record->entry != jitd_decline && function->vectorcall == jitd_stock_vectorcall &&
        jitd_has_stack(tstate) && jitd_is_version_known(tstate)) {
        function->vectorcall = jitd_vectorcall;
        record->is_called_from_c = true;
    }
    return enter_from_event(tstate, record, 0);
}

static PyObject *on_jump(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    Frame *frame = count == 3 ? frame_of_event(tstate, PY_MONITORING_EVENT_JUMP, args) : NULL;
    Record *record = frame ? jitd_record_in(tstate, (PyCodeObject *)args[0]) : NULL;
    if (record == NULL) Py_RETURN_NONE;
    if (offset_of(args[2]) > offset_of(args[1])) return Py_NewRef(disable);
    return enter_from_event(tstate, record, offset_of(args[2]));
}

static PyObject *on_instruction(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    Frame *frame = count == 2 ? frame_of_event(tstate, PY_MONITORING_EVENT_INSTRUCTION, args) : NULL;
    return frame != NULL && jitd_profile(frame, offset_of(args[1])) ? Py_NewRef(disable) : Py_None;
}

static int register_callback(PyObject *monitoring, int tool, int event, PyMethodDef *method) {
    PyObject *previous =
        PyObject_CallMethod(monitoring, "register_callback", "iiN", tool, 1 << event, PyCFunction_New(method, NULL));
    Py_XDECREF(previous);
    return previous ? 0 : -1;
}

/* `tool` is an id that we have reserved. `function` is any function, from which the stock vectorcall is read. */
int jitd_start_monitoring(PyObject *sys, PyObject *module, int tool, PyFunctionObject *function) {
    static PyMethodDef callbacks[] = {
        {"jitd_start", _PyCFunction_CAST(on_start), METH_FASTCALL},
        {"jitd_jump", _PyCFunction_CAST(on_jump), METH_FASTCALL},
        {"jitd_instruction", _PyCFunction_CAST(on_instruction), METH_FASTCALL},
    };
    const char *difference = jitd_check_monitoring(module, tool);
    if (difference != NULL) {
        PyErr_Format(PyExc_RuntimeError, "it does not know this CPython's %s; upgrade jitd", difference);
        return -1;
    }
    if ((disable = PyObject_GetAttrString(module, "DISABLE")) == NULL ||
        register_callback(module, tool, PY_MONITORING_EVENT_PY_START, &callbacks[0]) < 0 ||
        register_callback(module, tool, PY_MONITORING_EVENT_JUMP, &callbacks[1]) < 0 ||
        register_callback(module, tool, PY_MONITORING_EVENT_INSTRUCTION, &callbacks[2]) < 0) {
        return -1;
    }
    jitd_watch_tools(sys, module, tool);
    jitd_stock_vectorcall = function->vectorcall;
    jitd_hook_generators();
    jitd_learn_abstract_classes();
    jitd_watch_bases();
    jitd_watch_collector();
    jitd_watch_extensions();
    return 0;
}

/* Any thread may call this, with or without the GIL. */
bool jitd_add_pending_call(int (*callback)(void *)) {
    return _PyEval_AddPendingCall(PyInterpreterState_Main(), callback, NULL, 0) == _Py_ADD_PENDING_SUCCESS;
}

/* The next frame from `frame` down that runs guest code. */
Frame *jitd_guest_frame(Frame *frame) {
    return _PyFrame_GetFirstComplete(frame);
}

/* Where the main interpreter's address is, for as long as there is one. */
PyInterpreterState **jitd_main_interpreter_place(void) {
    return &_PyRuntime.interpreters.main;
}
