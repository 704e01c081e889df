/* Exceptions in frames that the interpreter is not running, and ways to have it end a frame. */

#include "jitd.h"

/* What the interpreter does first for an exception in the current frame. */
static void note_exception(PyThreadState *tstate, Frame *frame) {
    if (frame->return_offset == RERAISED) {
        frame->return_offset = 0;
        return;
    }
    PyObject *exception = PyErr_GetRaisedException();
    PyFrameObject *object = PyEval_GetFrame();
    PyErr_SetRaisedException(exception);
    if (object != NULL) PyTraceBack_Here(object);
    _PyEval_MonitorRaise(tstate, frame, frame->instr_ptr);
}

/* Takes the pending exception for a handler in compiled code. */
PyObject *jitd_catch(PyThreadState *tstate) {
    note_exception(tstate, tstate->current_frame);
    return PyErr_GetRaisedException();
}

/* Takes the current frame to its handler. If there is none, it empties the stack and is false. */
bool jitd_unwind(PyThreadState *tstate, Frame *frame, bool may_have_handler) {
    PyCodeObject *code = _PyFrame_GetCode(frame);
    int offset = _PyInterpreterFrame_LASTI(frame);
    note_exception(tstate, frame);
    Handler handler = {0};
    bool is_handled = may_have_handler && jitd_find_handler(code, offset, &handler);
    while (frame->stackpointer > _PyFrame_Stackbase(frame) + handler.depth) {
        _PyStackRef popped = _PyFrame_StackPop(frame);
        PyStackRef_XCLOSE(popped);
    }
    if (!is_handled) return false;
    if (handler.pushes_lasti) _PyFrame_StackPush(frame, PyStackRef_TagInt(offset));
    _PyFrame_StackPush(frame, PyStackRef_FromPyObjectSteal(PyErr_GetRaisedException()));
    frame->instr_ptr = _PyCode_CODE(code) + handler.target;
    return true;
}

/* Has the interpreter return `result` next. The frame has no frame object, so nothing asks for its line. */
void jitd_leave_with_result(Frame *frame, PyObject *result) {
    static _Py_CODEUNIT instruction = {.op = {RETURN_VALUE, 0}};
    _PyFrame_StackPush(frame, PyStackRef_FromPyObjectSteal(result));
    frame->instr_ptr = &instruction;
}

/* Has the interpreter raise next. RERAISE puts the frame's position back, and finds no handler since it lies
 * outside the code. Its operands may take the spare word that follows each frame on the data stack. */
void jitd_leave_with_exception(Frame *frame) {
    static _Py_CODEUNIT instruction = {.op = {RERAISE, 1}};
    _PyFrame_StackPush(frame, PyStackRef_TagInt(_PyInterpreterFrame_LASTI(frame)));
    _PyFrame_StackPush(frame, PyStackRef_FromPyObjectSteal(PyErr_GetRaisedException()));
    frame->instr_ptr = &instruction;
}
