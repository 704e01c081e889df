/* Resumes stock generator objects.
 *
 * A frame that waits in `yield from` or `await` only passes values down and up. So a chain of them is
 * linked as if it ran, and the innermost is resumed from here. That takes no C stack. */

#include "jitd.h"

enum { SEND_UNITS = 1 + INLINE_CACHE_ENTRIES_SEND, TO_SEND = SEND_UNITS + 1 };

/* The generator that a waiting one would resume, unless a tool is to hear of that. */
static inline PyGenObject *delegate_of(PyThreadState *tstate, PyGenObject *generator) {
    Frame *frame = &generator->gi_iframe;
    if (generator->gi_frame_state != FRAME_SUSPENDED_YIELD_FROM || tstate->py_recursion_remaining <= 1) return NULL;
    if (frame->instr_ptr[0].op.code >= MIN_INSTRUMENTED_OPCODE || frame->instr_ptr[-1].op.code != YIELD_VALUE) return NULL;
    if (_PyFrame_GetCode(frame)->_co_instrumentation_version != jitd_version) return NULL;
    PyObject *receiver = PyStackRef_AsPyObjectBorrow(frame->stackpointer[SINCE_3_15 ? -2 : -1]);
    return PyGen_CheckExact(receiver) || PyCoro_CheckExact(receiver) ? (PyGenObject *)receiver : NULL;
}

static PyObject *run_or_interpret(PyThreadState *tstate, Frame *frame) {
    Record *record = jitd_record_in(tstate, _PyFrame_GetCode(frame));
    return record ? jitd_run(tstate, frame, record) : jitd_interpret(tstate, frame);
}

/* The current frame is at its SEND, and the delegate has yielded, returned or raised. */
static inline PyObject *pass_up(PyThreadState *tstate, PyGenObject *generator, PyObject *value, bool is_yielded) {
    Frame *frame = &generator->gi_iframe;
    if (value == NULL) return jitd_finish_frame(tstate, frame, EXITED);
    if (is_yielded && frame->instr_ptr[SEND_UNITS].op.code == YIELD_VALUE) {
        frame->instr_ptr += TO_SEND;
        generator->gi_frame_state = FRAME_SUSPENDED_YIELD_FROM;
        jitd_suspend(tstate, generator);
        return value;
    }
    _PyFrame_StackPush(frame, PyStackRef_FromPyObjectSteal(value));
    frame->instr_ptr += SEND_UNITS + (is_yielded ? 0 : frame->instr_ptr->op.arg);
    jitd_unlink_frame(tstate, frame);
    return is_yielded ? jitd_interpret(tstate, frame) : run_or_interpret(tstate, frame);
}

/* Resumes a generator that can be sent the value. Returns what it yields or returns. */
PyObject *jitd_resume_chain(PyThreadState *tstate, PyGenObject *generator, PyObject *value) {
    PyGenObject *outermost = generator, *delegate;
    bool is_unwatched = jitd_is_version_known(tstate) && !tstate->tracing && jitd_allows_compiled_code(tstate);
    while (is_unwatched && (delegate = delegate_of(tstate, generator)) && jitd_can_send(delegate, value)) {
        jitd_activate(tstate, generator);
        jitd_link_frame(tstate, &generator->gi_iframe);
        generator->gi_iframe.instr_ptr -= TO_SEND;
        generator = delegate;
    }
    jitd_push_sent_value(tstate, generator, value);
    value = run_or_interpret(tstate, &generator->gi_iframe);
    while (generator != outermost) {
        bool is_yielded = FRAME_STATE_SUSPENDED(generator->gi_frame_state);
        generator = _PyGen_GetGeneratorFromFrame(tstate->current_frame);
        value = pass_up(tstate, generator, value, is_yielded);
    }
    return value;
}
