/* The steps of resuming a generator. They are in line, since each costs about as much as a call. */

static inline bool jitd_can_send(PyGenObject *generator, PyObject *value) {
    int state = generator->gi_frame_state;
    return FRAME_STATE_SUSPENDED(state) || (state == FRAME_CREATED && value == Py_None);
}

static inline bool jitd_has_returned(PyObject *generator, PyObject *result) {
    return result != NULL && !FRAME_STATE_SUSPENDED(((PyGenObject *)generator)->gi_frame_state);
}

static inline void jitd_activate(PyThreadState *tstate, PyGenObject *generator) {
    generator->gi_frame_state = FRAME_EXECUTING;
    generator->gi_exc_state.previous_item = tstate->exc_info;
    tstate->exc_info = &generator->gi_exc_state;
}

/* Makes the generator the running one, and leaves its frame at a RESUME. */
static inline void jitd_push_sent_value(PyThreadState *tstate, PyGenObject *generator, PyObject *value) {
    Frame *frame = &generator->gi_iframe;
    if (generator->gi_frame_state == FRAME_CREATED) {
        /* Past the POP_TOP of the value. */
        frame->instr_ptr++;
    } else {
        _PyFrame_StackPush(frame, value == Py_None ? jitd_borrowed(value) : PyStackRef_FromPyObjectNew(value));
    }
    jitd_activate(tstate, generator);
}

/* Completes a yield, once the unit has set the frame's position and the generator's state. */
static inline void jitd_suspend(PyThreadState *tstate, PyGenObject *generator) {
    tstate->exc_info = generator->gi_exc_state.previous_item;
    generator->gi_exc_state.previous_item = NULL;
    jitd_unlink_frame(tstate, &generator->gi_iframe);
    generator->gi_iframe.previous = NULL;
}

PyObject *jitd_resume_chain(PyThreadState *tstate, PyGenObject *generator, PyObject *value);
