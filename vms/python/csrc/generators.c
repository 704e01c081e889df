/* The general cases of iteration, and generators whose frames run as compiled code.
 *
 * Generators stay stock objects. The slots and methods that resume one are wrapped, so that they enter its unit. */

#include "jitd.h"

static iternextfunc stock_next;
static sendfunc stock_send;
static PyCFunction stock_generator_method, stock_coroutine_method;

PyObject *jitd_make_generator(PyThreadState *tstate, Frame *frame) {
    /* A coroutine's origin starts below the current frame. */
    frame->previous = tstate->current_frame;
    tstate->current_frame = frame;
    PyGenObject *generator = (PyGenObject *)_Py_MakeCoro(_PyFrame_GetFunction(frame));
    tstate->current_frame = frame->previous;
    if (generator == NULL) {
        _PyEval_FrameClearAndPop(tstate, frame);
        return NULL;
    }
    frame->instr_ptr++;
    _PyFrame_Copy(frame, &generator->gi_iframe);
    generator->gi_frame_state = FRAME_CREATED;
    generator->gi_iframe.owner = FRAME_OWNED_BY_GENERATOR;
    _PyThreadState_PopFrame(tstate, frame);
    return (PyObject *)generator;
}

/* The record of a generator that is warm, and can take the value. */
static inline Record *record_to_resume(PyThreadState *tstate, PyObject *object, PyObject *value) {
    PyGenObject *generator = (PyGenObject *)object;
    return jitd_can_send(generator, value) ? jitd_record_in(tstate, _PyFrame_GetCode(&generator->gi_iframe)) : NULL;
}

/* Returns what it yields or returns. */
static inline PyObject *resume(PyThreadState *tstate, PyObject *object, Record *record, PyObject *value) {
    PyGenObject *generator = (PyGenObject *)object;
    if (generator->gi_frame_state == FRAME_SUSPENDED_YIELD_FROM || !jitd_is_ready(tstate, record)) {
        return jitd_resume_chain(tstate, generator, value);
    }
    Frame *frame = &generator->gi_iframe;
    jitd_push_sent_value(tstate, generator, value);
    jitd_link_frame(tstate, frame);
    Status status = jitd_enter_unit(frame, tstate, record->entry);
    if (status & STATUS_TAG) return jitd_handle_status(tstate, frame, record, status);
    jitd_suspend(tstate, generator);
    return (PyObject *)status;
}

static inline PySendResult send_on(PyThreadState *tstate, PyObject *generator, PyObject *value, PyObject **result) {
    Record *record = value ? record_to_resume(tstate, generator, value) : NULL;
    if (record == NULL) return stock_send(generator, value, result);
    *result = resume(tstate, generator, record, value);
    return *result == NULL ? PYGEN_ERROR : jitd_has_returned(generator, *result) ? PYGEN_RETURN : PYGEN_NEXT;
}

static PySendResult send_to_generator(PyObject *generator, PyObject *value, PyObject **result) {
    return send_on(PyThreadState_GetUnchecked(), generator, value, result);
}

static PyObject *stop_with(PyObject *result) {
    if (result != Py_None) _PyGen_SetStopIterationValue(result);
    Py_DECREF(result);
    return NULL;
}

/* It steals the reference to what a generator has returned. */
PyObject *jitd_raise_stop_iteration(PyObject *result) {
    if (result == Py_None) PyErr_SetNone(PyExc_StopIteration);
    return stop_with(result);
}

static inline PyObject *next_on(PyThreadState *tstate, PyObject *generator) {
    Record *record = record_to_resume(tstate, generator, Py_None);
    if (record == NULL) return stock_next(generator);
    PyObject *result = resume(tstate, generator, record, Py_None);
    return jitd_has_returned(generator, result) ? stop_with(result) : result;
}

static PyObject *next_of_generator(PyObject *generator) {
    return next_on(PyThreadState_GetUnchecked(), generator);
}

static PyObject *send_by(PyCFunction stock, PyObject *generator, PyObject *value) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    Record *record = record_to_resume(tstate, generator, value);
    if (record == NULL) return stock(generator, value);
    PyObject *result = resume(tstate, generator, record, value);
    return jitd_has_returned(generator, result) ? jitd_raise_stop_iteration(result) : result;
}

static PyObject *send_method(PyObject *generator, PyObject *value) {
    return send_by(PyGen_CheckExact(generator) ? stock_generator_method : stock_coroutine_method, generator, value);
}

/* Wraps the slots and methods through which C, such as `sum` and asyncio's tasks, and compiled code resume one. */
void jitd_hook_generators(void) {
    stock_next = PyGen_Type.tp_iternext;
    stock_send = PyGen_Type.tp_as_async->am_send;
    stock_generator_method = jitd_wrap_method(PyGen_Type.tp_methods, "send", send_method);
    stock_coroutine_method = jitd_wrap_method(PyCoro_Type.tp_methods, "send", send_method);
    PyGen_Type.tp_iternext = next_of_generator;
    PyGen_Type.tp_as_async->am_send = send_to_generator;
    if (PyCoro_Type.tp_as_async->am_send == stock_send) PyCoro_Type.tp_as_async->am_send = send_to_generator;
}

void jitd_unhook_generators(void) {
    if (PyGen_Type.tp_iternext == next_of_generator) PyGen_Type.tp_iternext = stock_next;
    if (PyGen_Type.tp_as_async->am_send == send_to_generator) PyGen_Type.tp_as_async->am_send = stock_send;
    if (PyCoro_Type.tp_as_async->am_send == send_to_generator) PyCoro_Type.tp_as_async->am_send = stock_send;
}

#if SINCE_3_15
static PyObject *next_by_index(PyThreadState *tstate, PyObject **in) {
    _PyStackRef item =
        _PyForIter_VirtualIteratorNext(tstate, tstate->current_frame, jitd_borrowed(in[0]), (_PyStackRef *)&in[1]);
    if (PyStackRef_IsValid(item)) return PyStackRef_AsPyObjectSteal(item);
    return PyStackRef_IsError(item) ? NULL : ABSENT;
}
#endif

/* After an iterator has given no item. False if that is an error, and not its end. */
bool jitd_end_iteration(PyThreadState *tstate) {
    if (tstate->current_exception == NULL) return true;
    if (!PyErr_ExceptionMatches(PyExc_StopIteration)) return false;
    _PyEval_MonitorRaise(tstate, tstate->current_frame, tstate->current_frame->instr_ptr);
    PyErr_Clear();
    return true;
}

/* FOR_ITER. At the end it returns ABSENT. */
PyObject *jitd_next(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
#if SINCE_3_15
    if (in[1] != ABSENT) return next_by_index(tstate, in);
#endif
    iternextfunc next = Py_TYPE(in[0])->tp_iternext;
    if (next == NULL) return PyErr_Format(PyExc_TypeError, "'%.100s' object is not an iterator", Py_TYPE(in[0])->tp_name);
    PyObject *item = next == next_of_generator ? next_on(tstate, in[0]) : next(in[0]);
    return item != NULL ? item : jitd_end_iteration(tstate) ? ABSENT : NULL;
}

/* SEND. A value that was returned, not yielded, has its lowest bit set. */
PyObject *jitd_send(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {
    PyObject *value = in[SINCE_3_15 ? 2 : 1], *result;
#if SINCE_3_15
    if (in[1] != ABSENT && value == Py_None) {
        result = next_by_index(tstate, in);
        return result == ABSENT ? (PyObject *)((uintptr_t)Py_None | 1) : result;
    }
#endif
    bool is_generator = PyGen_CheckExact(in[0]) || PyCoro_CheckExact(in[0]);
    PySendResult outcome = is_generator ? send_on(tstate, in[0], value, &result) : PyIter_Send(in[0], value, &result);
    jitd_release_operands(in, owned);
    return (PyObject *)((uintptr_t)result | (outcome == PYGEN_RETURN));
}
