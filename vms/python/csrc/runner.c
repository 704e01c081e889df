/* Enters compiled code, and has the interpreter finish a frame after a side exit.
 *
 * A frame reaches its unit in one of three ways:
 * - The interpreter is running it, and makes a monitoring callback. `jitd_enter_from_event` runs the unit, and
 *   leaves the frame at the instruction where the interpreter is to go on.
 * - A call from C or from a general case has pushed it. `jitd_run` takes it to its end.
 * - Compiled code, or `call_unit`, has pushed it and calls the unit directly. It needs `jitd_finish_call`
 *   only if the unit returns no plain result. */

#include "jitd.h"

#include <internal/pycore_opcode_utils.h>

enum { CHUNK_BYTES = 128 << 10, REFUSALS_PER_REPORT = 1024 };

Status jitd_decline(void) {
    return DECLINED;
}

static bool is_result(Status status) {
    return (status & STATUS_TAG) != STATUS_TAG;
}

/* Kept so that calls at the end of a chunk do not map one each time. */
static _PyStackChunk *spare_chunk;

static _PyStackChunk *push_chunk(PyThreadState *tstate) {
    PyObjectArenaAllocator allocator;
    PyObject_GetArenaAllocator(&allocator);
    _PyStackChunk *chunk = spare_chunk ? spare_chunk : allocator.alloc(allocator.ctx, CHUNK_BYTES);
    if (chunk == NULL) return NULL;
    spare_chunk = NULL;
    *chunk = (_PyStackChunk){.previous = tstate->datastack_chunk, .size = CHUNK_BYTES};
    if (chunk->previous != NULL) chunk->previous->top = tstate->datastack_top - chunk->previous->data;
    tstate->datastack_chunk = chunk;
    /* The interpreter frees a chunk along with a frame in its first word. */
    tstate->datastack_top = chunk->data + 1;
    tstate->datastack_limit = (PyObject **)((char *)chunk + CHUNK_BYTES);
    return chunk;
}

static void pop_chunk(PyThreadState *tstate, _PyStackChunk *chunk) {
    _PyStackChunk *previous = tstate->datastack_chunk = chunk->previous;
    tstate->datastack_top = previous ? previous->data + previous->top : NULL;
    tstate->datastack_limit = previous ? (PyObject **)((char *)previous + previous->size) : NULL;
    if (spare_chunk != NULL) {
        PyObjectArenaAllocator allocator;
        PyObject_GetArenaAllocator(&allocator);
        allocator.free(allocator.ctx, spare_chunk, CHUNK_BYTES);
    }
    spare_chunk = chunk;
}

/* Takes the current frame to its end, from a status that is no result. */
PyObject *jitd_finish_frame(PyThreadState *tstate, Frame *frame, Status status) {
    PyObject *result = NULL;
    bool is_over = status == AT_RETURN;
    if (is_over) {
        result = PyStackRef_AsPyObjectSteal(_PyFrame_StackPop(frame));
    } else if (tstate->current_exception != NULL && !jitd_unwind(tstate, frame, status != UNCAUGHT)) {
        /* A tool that has come in since must hear of the frame's end. */
        is_over = jitd_is_version_known(tstate);
        if (!is_over) jitd_leave_with_exception(frame);
    }
    jitd_unlink_frame(tstate, frame);
    if (!is_over) return jitd_interpret(tstate, frame);
    _PyEval_FrameClearAndPop(tstate, frame);
    return result;
}

/* Interprets the frames that were inlined above `root`, innermost first, passing each result to its caller. */
static void finish_callees(PyThreadState *tstate, Frame *root) {
    while (tstate->current_frame != root) {
        Frame *frame = tstate->current_frame, *caller = frame->previous;
        uint16_t waiting = caller->return_offset;
        PyGenObject *generator = frame->owner == FRAME_OWNED_BY_GENERATOR ? _PyGen_GetGeneratorFromFrame(frame) : NULL;
        PyObject *result = jitd_finish_frame(tstate, frame, EXITED);
        if (generator != NULL) tstate->datastack_top -= _PyFrame_GetCode(frame)->co_framesize;
        caller->return_offset = 0;
        jitd_run_sequel(tstate, caller, waiting, result, (PyObject *)generator);
    }
}

static void tag_references(_PyStackRef *from, _PyStackRef *to) {
    for (; from < to; from++) *from = jitd_owned((PyObject *)from->bits);
}

/* The instruction that has just run, if an exit resumes at the next one. Finalizers must see its line. */
_Py_CODEUNIT *jitd_last_instruction;

/* Does what an exit has left for when the frames are real, until `frame` is the current one again. */
static void finish_exit(PyThreadState *tstate, Frame *frame, Status status) {
    if (status == AT_RETURN || status == DECLINED) return;
    Frame *innermost = tstate->current_frame;
    _Py_CODEUNIT *next = innermost->instr_ptr, *last = jitd_last_instruction ? jitd_last_instruction : next;
    jitd_last_instruction = NULL;
    innermost->instr_ptr = last;
    jitd_free_deferred();
    jitd_advance_frame(tstate, innermost, next);
    if (status == INTERRUPTED) jitd_handle_pending(tstate);
    finish_callees(tstate, frame);
}

/* A frame object that nothing refers to, and that has nothing of its own, can be made again. */
static bool drop_frame_object(Frame *frame) {
    PyFrameObject *object = frame->frame_obj;
    if (Py_REFCNT(object) > 1 || object->f_trace || object->f_extra_locals || object->f_locals_cache ||
        object->f_overwritten_fast_locals || !object->f_trace_lines || object->f_trace_opcodes) {
        return false;
    }
    frame->frame_obj = NULL;
    Py_DECREF(object);
    return true;
}

static bool may_compile(PyThreadState *tstate) {
    bool is_allowed = jitd_allows_compiled_code(tstate) && (jitd_is_version_known(tstate) || jitd_adopt_version(tstate)) &&
                      !jitd_is_short_of_memory;
    static unsigned refusals;
    if (!is_allowed && refusals++ % REFUSALS_PER_REPORT == 0) jitd_note_obstacles();
    return is_allowed;
}

uint64_t jitd_last_thread;

/* The unit for the frame at `offset`, which is zero at its start and where a generator resumes. */
static void *find_entry(PyThreadState *tstate, Frame *frame, Record *record, int offset) {
    bool has_unit = offset == 0 && record->entry != jitd_decline;
    if (has_unit && tstate->id == jitd_last_thread) return record->entry;
    if (!has_unit && record->countdown > 0) {
        record->countdown--;
        return NULL;
    }
    void *entry = jitd_tick(frame, offset);
    if (entry != NULL) jitd_last_thread = tstate->id;
    return entry;
}

/* The unit will own the locals that it takes from the frame, so none of them may be borrowed. */
static inline void prepare(Frame *frame, Record *record) {
    if (record->needs_real_frame) return;
    for (_PyStackRef *local = frame->localsplus + record->readonly_parameters; local < _PyFrame_Stackbase(frame); local++) {
        if (!PyStackRef_IsNull(*local)) *local = PyStackRef_MakeHeapSafe(*local);
    }
}

/* Runs the current frame as far as compiled code goes. */
static Status enter(PyThreadState *tstate, Frame *frame, Record *record, int offset) {
    if (!may_compile(tstate)) return DECLINED;
    void *entry = find_entry(tstate, frame, record, offset);
    if (entry == NULL) return DECLINED;
    PyCodeObject *code = _PyFrame_GetCode(frame);
    if (frame->frame_obj != NULL && !record->needs_real_frame && !drop_frame_object(frame)) {
        jitd_note_frame_object(code);
        return DECLINED;
    }
    _PyStackChunk *chunk = NULL;
    if (!_PyThreadState_HasStackSpace(tstate, record->stack_words) && (chunk = push_chunk(tstate)) == NULL) return DECLINED;

    prepare(frame, record);
    Status status = jitd_enter_unit(frame, tstate, entry);
    if (!is_result(status)) finish_exit(tstate, frame, status);
    if (chunk != NULL) pop_chunk(tstate, chunk);
    return status;
}

static void clear_locals_from(Frame *frame, int first) {
    PyCodeObject *code = _PyFrame_GetCode(frame);
    for (int index = first; index < code->co_nlocalsplus - code->co_nfreevars; index++) {
        frame->localsplus[index] = PyStackRef_NULL;
    }
}

/* Takes the result of a unit that has released all locals but the read-only parameters. */
static PyObject *take_result(PyThreadState *tstate, Frame *frame, Record *record, Status status) {
    clear_locals_from(frame, record->readonly_parameters);
    if (status & HAS_DEFERRED) {
        /* Finalizers do not see a frame that has returned. */
        jitd_unlink_frame(tstate, frame);
        jitd_free_deferred();
        jitd_link_frame(tstate, frame);
    }
    return (PyObject *)(status & ~HAS_DEFERRED);
}

/* From a monitoring callback. The interpreter goes on at whatever instruction the frame then has. */
void jitd_enter_from_event(PyThreadState *tstate, Record *record, int offset) {
    Frame *frame = tstate->current_frame;
    int event = tstate->what_event;
    tstate->tracing--;
    tstate->what_event = -1;
    Status status = enter(tstate, frame, record, offset);
    if (is_result(status) && frame->owner == FRAME_OWNED_BY_GENERATOR) {
        /* The interpreter has to make the yield itself. */
        _PyGen_GetGeneratorFromFrame(frame)->gi_frame_state = FRAME_EXECUTING;
        _PyFrame_StackPush(frame, PyStackRef_FromPyObjectSteal((PyObject *)status));
        frame->instr_ptr--;
    } else if (is_result(status)) {
        jitd_leave_with_result(frame, take_result(tstate, frame, record, status));
    } else if (tstate->current_exception != NULL && !jitd_unwind(tstate, frame, status != UNCAUGHT)) {
        jitd_leave_with_exception(frame);
    }
    tstate->tracing++;
    tstate->what_event = event;
}

/* Takes the current frame to its end or to a yield, from whatever its unit returned. */
PyObject *jitd_handle_status(PyThreadState *tstate, Frame *frame, Record *record, Status status) {
    if (status == DECLINED) {
        if (tstate->tracing || tstate->py_recursion_remaining < 0) return jitd_finish_frame(tstate, frame, status);
        bool may_poll = (frame->instr_ptr->op.arg & RESUME_OPARG_LOCATION_MASK) < RESUME_AFTER_YIELD_FROM;
        status = may_poll && jitd_handle_pending(tstate) < 0 ? EXITED : enter(tstate, frame, record, 0);
    } else if (!is_result(status)) {
        finish_exit(tstate, frame, status);
    }
    if (!is_result(status)) return jitd_finish_frame(tstate, frame, status);
    if (frame->owner == FRAME_OWNED_BY_GENERATOR) {
        jitd_suspend(tstate, _PyGen_GetGeneratorFromFrame(frame));
        return (PyObject *)status;
    }
    PyObject *result = take_result(tstate, frame, record, status);
    jitd_unlink_frame(tstate, frame);
    _PyEval_FrameClearAndPop(tstate, frame);
    return result;
}

/* Like `_PyEval_EvalFrame`, for a frame at a place where its unit for calls starts. */
PyObject *jitd_run(PyThreadState *tstate, Frame *frame, Record *record) {
    jitd_link_frame(tstate, frame);
    bool is_ready = jitd_is_ready(tstate, record) && (frame->frame_obj == NULL || record->needs_real_frame);
    if (is_ready) prepare(frame, record);
    return jitd_handle_status(tstate, frame, record, is_ready ? jitd_enter_unit(frame, tstate, record->entry) : DECLINED);
}

static inline PyObject *run_if_warm(PyThreadState *tstate, Frame *frame, Record *record) {
    if (record->entry != jitd_decline || record->countdown == 0) return jitd_run(tstate, frame, record);
    record->countdown--;
    return jitd_interpret(tstate, frame);
}

void jitd_copy_free_variables(Frame *frame, PyCodeObject *code) {
    PyObject *closure = _PyFrame_GetFunction(frame)->func_closure;
    _PyStackRef *variables = frame->localsplus + code->co_nlocalsplus - code->co_nfreevars;
    for (int index = 0; index < code->co_nfreevars; index++) {
        variables[index] = PyStackRef_FromPyObjectNew(PyTuple_GET_ITEM(closure, index));
    }
}

static bool make_cell(_PyStackRef *local) {
    PyObject *cell = PyCell_New(PyStackRef_AsPyObjectBorrow(*local));
    if (cell == NULL) {
        /* The interpreter tries again, and raises. */
        PyErr_Clear();
        return false;
    }
    PyStackRef_XCLOSE(*local);
    *local = PyStackRef_FromPyObjectSteal(cell);
    return true;
}

/* Like `jitd_run` for a new frame, which has yet to run the instructions before its first RESUME. */
PyObject *jitd_run_from_start(PyThreadState *tstate, Frame *frame, Record *record) {
    PyCodeObject *code = _PyFrame_GetCode(frame);
    for (;; frame->instr_ptr++) {
        _Py_CODEUNIT unit = *frame->instr_ptr;
        if (unit.op.code == COPY_FREE_VARS) {
            jitd_copy_free_variables(frame, code);
        } else if (unit.op.code != MAKE_CELL || !make_cell(&frame->localsplus[unit.op.arg])) {
            break;
        }
    }
    if (frame->instr_ptr->op.code == RETURN_GENERATOR) return jitd_make_generator(tstate, frame);
    bool is_generator = code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
    bool is_ready = !is_generator && frame->instr_ptr == _PyCode_CODE(code) + code->_co_firsttraceable;
    return is_ready ? run_if_warm(tstate, frame, record) : jitd_interpret(tstate, frame);
}

static bool has_cell_from_start(PyCodeObject *code, int local) {
    for (int offset = 0, arg = 0; offset < code->_co_firsttraceable; offset++) {
        _Py_CODEUNIT unit = _PyCode_CODE(code)[offset];
        arg = arg << 8 | unit.op.arg;
        if (unit.op.code == MAKE_CELL && arg == local) return true;
        if (unit.op.code != EXTENDED_ARG) arg = 0;
    }
    return false;
}

static void keep_only_cells_from(Frame *frame, int first) {
    PyCodeObject *code = _PyFrame_GetCode(frame);
    for (int index = first; index < code->co_nlocalsplus - code->co_nfreevars; index++) {
        if (!has_cell_from_start(code, index)) frame->localsplus[index] = PyStackRef_NULL;
    }
}

/* Completes a direct call. The calling unit then unlinks the frame, whatever has happened here. */
PyObject *jitd_finish_call(PyThreadState *tstate, Frame *frame, Status status, Record *record) {
    PyObject *result;
    if (status == DECLINED) {
        PyCodeObject *code = _PyFrame_GetCode(frame);
        int parameters = code->co_argcount + code->co_kwonlyargcount + __builtin_popcount(code->co_flags & (CO_VARARGS | CO_VARKEYWORDS));
        frame->f_executable = PyStackRef_MakeHeapSafe(frame->f_executable);
        tag_references(frame->localsplus + record->readonly_parameters, frame->localsplus + parameters);
        keep_only_cells_from(frame, parameters);
        jitd_unlink_frame(tstate, frame);
        result = run_if_warm(tstate, frame, record);
    } else if (is_result(status)) {
        jitd_unlink_frame(tstate, frame);
        jitd_free_deferred();
        result = (PyObject *)(status & ~HAS_DEFERRED);
    } else {
        finish_exit(tstate, frame, status);
        result = jitd_finish_frame(tstate, frame, status);
    }
    tstate->py_recursion_remaining--;
    return result;
}
