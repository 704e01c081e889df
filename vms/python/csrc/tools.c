/* Keeps out of the way of other `sys.monitoring` tools, and of tracing and profiling functions.
 *
 * Compiled code sends no events, so it runs only while nobody wants any. And CPython reports some
 * events wrongly in code that two tools have instrumented, so ours are removed before another's are set. */

#include "jitd.h"

#include <internal/pycore_instruments.h>

/* The version of the global instrumentation that compiled code is good for. */
uintptr_t jitd_version;

static int tool;
static PyObject *monitoring;
static PyCFunctionFast stock_set_events, stock_set_local_events, stock_register_callback, stock_use_tool;
static PyCFunction stock_clear_tool, stock_free_tool, stock_restart_events;

enum { ALL_TOOLS = 0xFF, PUBLIC_TOOLS = (1 << PY_MONITORING_SYS_PROFILE_ID) - 1 };

static bool has_other_tool(const uint8_t *tools, size_t events, uint8_t among) {
    for (size_t event = 0; event < events; event++) {
        if (tools[event] & among & ~(1 << tool)) return true;
    }
    return false;
}

static bool has_global_events(void) {
    return has_other_tool(jitd_global_monitors->tools, sizeof jitd_global_monitors->tools, ALL_TOOLS);
}

/* Code keeps the events of a tool that has left until it next runs, and with them the places where
 * the tool disabled them. Setting ours would wipe those sooner than a program expects. A tracing
 * function disables none, and has local events only for opcodes. */
bool jitd_has_foreign_events(PyCodeObject *code) {
    const _PyCoMonitoringData *data = code->_co_monitoring;
    size_t events = sizeof data->local_monitors.tools;
    return data != NULL && (has_other_tool(data->active_monitors.tools, events, PUBLIC_TOOLS) ||
                            has_other_tool(data->local_monitors.tools, events, ALL_TOOLS));
}

bool jitd_is_monitored(PyCodeObject *code) {
    return has_global_events() || jitd_has_foreign_events(code);
}

/* Whether a tool has changed its events since the current thread's code was compiled. */
bool jitd_has_new_events(void) {
    return !jitd_is_version_known(PyThreadState_GetUnchecked());
}

/* What keeps this thread from running compiled code now. */
uint32_t jitd_find_obstacles(void) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    return (*jitd_places.frame_evaluator != NULL ? HAS_FRAME_HOOK : 0) |
           (*jitd_places.reference_tracer != NULL ? HAS_ALLOCATION_TRACER : 0) |
           (has_global_events() ? HAS_TRACER : 0) | (jitd_has_stack(tstate) ? 0 : HAS_NO_STACK) |
           (jitd_is_short_of_memory ? HAS_NO_RESERVE : 0);
}

/* Adopts the new version after the global events have changed, unless some are still set. Returns whether it did. */
bool jitd_adopt_version(PyThreadState *tstate) {
    if (has_global_events()) return false;
    jitd_version = _Py_atomic_load_uintptr_relaxed(&tstate->eval_breaker) & ~_PY_EVAL_EVENTS_MASK;
    jitd_invalidate_all("a tracing tool came and went");
    return true;
}

/* Does what the interpreter does for the tools that answer a line's event with DISABLE. */
static void disable_line(PyCodeObject *code, _Py_CODEUNIT *instruction, uint8_t tools) {
    _PyCoMonitoringData *data = code->_co_monitoring;
    Py_ssize_t index = instruction - _PyCode_CODE(code);
    uint8_t remaining = data->line_tools ? (data->line_tools[index] &= ~tools)
                                         : data->active_monitors.tools[PY_MONITORING_EVENT_LINE] & ~tools;
    if (remaining != 0 || instruction->op.code != INSTRUMENTED_LINE) return;
    /* A line's entry starts with the opcode that its event has replaced. */
    uint8_t *original = &data->lines->data[index * data->lines->bytes_per_entry];
    instruction->op.code = *original;
    if (*original == INSTRUMENTED_INSTRUCTION) *original = data->per_instruction_opcodes[index];
}

/* The event for a loop's end names the instruction before POP_ITER, so the interpreter has to come from the FOR_ITER
 * itself. It gets an iterator that is empty, and that keeps the real one alive. False if the frame is at no FOR_ITER. */
static bool end_loop_again(Frame *frame) {
    PyObject *bytecode = PyCode_GetCode(_PyFrame_GetCode(frame));
    bool is_loop = bytecode != NULL && (uint8_t)PyBytes_AS_STRING(bytecode)[PyUnstable_InterpreterFrame_GetLasti(frame)] == FOR_ITER;
    Py_XDECREF(bytecode);
    _PyStackRef *iterator = frame->stackpointer - (SINCE_3_15 ? 2 : 1);
    PyObject *empty = is_loop ? PyObject_CallFunction((PyObject *)&PyZip_Type, "()(O)", PyStackRef_AsPyObjectBorrow(*iterator)) : NULL;
    if (jitd_without_error(empty) == NULL) return false;
    PyStackRef_CLOSE(*iterator);
    *iterator = PyStackRef_FromPyObjectSteal(empty);
    if (SINCE_3_15) iterator[1] = PyStackRef_NULL;
    return true;
}

/* Takes the current frame from an instruction that is done to the next. The interpreter will not
 * know that the line has changed, so a tool that has just come in is told here. That may raise. */
void jitd_advance_frame(PyThreadState *tstate, Frame *frame, _Py_CODEUNIT *next) {
    if (next->op.code == INSTRUMENTED_POP_ITER && tstate->current_exception == NULL && end_loop_again(frame)) return;
    int last_line = next->op.code == INSTRUMENTED_LINE ? PyUnstable_InterpreterFrame_GetLine(frame) : 0;
    frame->instr_ptr = next;
    if (next->op.code != INSTRUMENTED_LINE || tstate->tracing) return;
    PyCodeObject *code = _PyFrame_GetCode(frame);
    int line = PyUnstable_InterpreterFrame_GetLine(frame), offset = PyUnstable_InterpreterFrame_GetLasti(frame);
    const _PyCoMonitoringData *data = code->_co_monitoring;
    uint8_t *tools = data->line_tools ? &data->line_tools[_PyInterpreterFrame_LASTI(frame)] : NULL;
    PyMonitoringState state = {.active = tools ? *tools : data->active_monitors.tools[PY_MONITORING_EVENT_LINE]};
    uint8_t told = state.active;
    if (line != last_line) PyMonitoring_FireLineEvent(&state, (PyObject *)code, offset, line);
    if (state.active != told) disable_line(code, next, told & ~state.active);
}

bool jitd_has_current_events(PyCodeObject *code) {
    return code->_co_instrumentation_version == jitd_version;
}

static bool has_own_event(PyCodeObject *code, int event) {
    return code->_co_monitoring != NULL && code->_co_monitoring->local_monitors.tools[event] & 1 << tool;
}

/* Sets our local events on the code. If that fails, the code stays as it is. */
void jitd_set_events(PyCodeObject *code, bool counts, bool profiles) {
    if (counts == has_own_event(code, PY_MONITORING_EVENT_PY_START) &&
        profiles == has_own_event(code, PY_MONITORING_EVENT_INSTRUCTION)) {
        return;
    }
    long events = (counts ? 1 << PY_MONITORING_EVENT_PY_START | 1 << PY_MONITORING_EVENT_JUMP : 0) |
                  (profiles ? 1 << PY_MONITORING_EVENT_INSTRUCTION : 0);
    PyObject *pending = PyErr_GetRaisedException();
    PyObject *args[] = {PyLong_FromLong(tool), (PyObject *)code, PyLong_FromLong(events)};
    if (args[2] != NULL) Py_XDECREF(stock_set_local_events(monitoring, args, 3));
    Py_XDECREF(args[2]);
    PyErr_SetRaisedException(pending);
}

/* `code` is the code object whose events are about to change or have changed, or NULL for all. */
static void note_tool_change(PyObject *code, bool is_tool_coming) {
    if (PyInterpreterState_Get() == PyInterpreterState_Main()) jitd_note_tool_change((PyCodeObject *)code, is_tool_coming);
}

static PyObject *after_change(PyObject *code, PyObject *result) {
    note_tool_change(code, false);
    return result;
}

/* Some programs go through all ids: line_profiler to copy the events of one code object to another,
 * and test suites to clean up. Without jitd ours would be unused, so nothing is done for it. */
static bool is_own_id(PyObject *module, PyObject *id) {
    int overflow;
    return module == monitoring && PyLong_Check(id) && PyLong_AsLongAndOverflow(id, &overflow) == tool;
}

/* Moves to another tool id, with the events and the callbacks. If this fails, the JIT is without its events. */
static bool move_to(int other) {
    static const int events[] = {PY_MONITORING_EVENT_PY_START, PY_MONITORING_EVENT_JUMP, PY_MONITORING_EVENT_INSTRUCTION};
    PyObject **old_callbacks = jitd_places.tool_callbacks[tool], **new_callbacks = jitd_places.tool_callbacks[other];
    PyObject *done = PyObject_CallMethod(monitoring, "use_tool_id", "iO", other, jitd_places.tool_names[tool]);
    if (done == NULL) return false;
    note_tool_change(NULL, true);
    for (size_t index = 0; index < Py_ARRAY_LENGTH(events); index++) {
        Py_XSETREF(new_callbacks[events[index]], Py_XNewRef(old_callbacks[events[index]]));
    }
    PyObject *old = PyLong_FromLong(tool);
    tool = other;
    return after_change(NULL, stock_free_tool(monitoring, old)) != NULL;
}

/* A program may ask for a certain id, such as that of optimizers. It gets ours, if another is free. */
static PyObject *use_tool(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count == 2 && is_own_id(module, args[0])) {
        int other = PY_MONITORING_OPTIMIZER_ID;
        while (other >= 0 && jitd_places.tool_names[other] != NULL) other--;
        if (other >= 0 && !move_to(other)) return NULL;
    }
    return stock_use_tool(module, args, count);
}

static PyObject *set_events(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count > 0 && is_own_id(module, args[0])) Py_RETURN_NONE;
    note_tool_change(NULL, true);
    return after_change(NULL, stock_set_events(module, args, count));
}

static PyObject *set_local_events(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count < 2 || !PyCode_Check(args[1])) return stock_set_local_events(module, args, count);
    if (is_own_id(module, args[0])) Py_RETURN_NONE;
    note_tool_change(args[1], true);
    return after_change(args[1], stock_set_local_events(module, args, count));
}

/* For the functions that start a new version of the instrumentation. CPython brings only the frames that it can find
 * up to date, and a debug build aborts if one that has waited in a greenlet then reports to us. */
static PyObject *start_version(PyCFunction stock, PyObject *module, PyObject *argument) {
    note_tool_change(NULL, true);
    return after_change(NULL, stock(module, argument));
}

static PyObject *clear_tool(PyObject *module, PyObject *id) {
    return is_own_id(module, id) ? Py_None : start_version(stock_clear_tool, module, id);
}

static PyObject *free_tool(PyObject *module, PyObject *id) {
    return is_own_id(module, id) ? Py_None : start_version(stock_free_tool, module, id);
}

static PyObject *restart_events(PyObject *module, PyObject *nothing) {
    return start_version(stock_restart_events, module, nothing);
}

static PyObject *register_callback(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    return count > 0 && is_own_id(module, args[0]) ? Py_None : stock_register_callback(module, args, count);
}

/* Wraps a function of `sys` that sets a tracing or profiling function. */
#define WRAP_HOOK_SETTER(name) \
    static PyCFunction stock_##name; \
    static PyObject *name(PyObject *module, PyObject *hook) { \
        note_tool_change(NULL, hook != Py_None); \
        return after_change(NULL, stock_##name(module, hook)); \
    }
WRAP_HOOK_SETTER(settrace)
WRAP_HOOK_SETTER(setprofile)
WRAP_HOOK_SETTER(settrace_everywhere)
WRAP_HOOK_SETTER(setprofile_everywhere)

static PyCFunction wrap(const char *name, PyCFunction wrapper) {
    return jitd_wrap_method(PyModule_GetDef(monitoring)->m_methods, name, wrapper);
}

/* Wraps the functions that set events and hooks, since CPython has no other way to hear of other tools. */
void jitd_watch_tools(PyObject *sys, PyObject *module, int own_tool) {
    PyMethodDef *setters = PyModule_GetDef(sys)->m_methods;
    stock_settrace = jitd_wrap_method(setters, "settrace", settrace);
    stock_setprofile = jitd_wrap_method(setters, "setprofile", setprofile);
    stock_settrace_everywhere = jitd_wrap_method(setters, "_settraceallthreads", settrace_everywhere);
    stock_setprofile_everywhere = jitd_wrap_method(setters, "_setprofileallthreads", setprofile_everywhere);

    tool = own_tool;
    monitoring = Py_NewRef(module);
    stock_set_events = _PyCFunctionFast_CAST(wrap("set_events", _PyCFunction_CAST(set_events)));
    stock_set_local_events = _PyCFunctionFast_CAST(wrap("set_local_events", _PyCFunction_CAST(set_local_events)));
    stock_register_callback = _PyCFunctionFast_CAST(wrap("register_callback", _PyCFunction_CAST(register_callback)));
    stock_use_tool = _PyCFunctionFast_CAST(wrap("use_tool_id", _PyCFunction_CAST(use_tool)));
    stock_clear_tool = wrap("clear_tool_id", clear_tool);
    stock_free_tool = wrap("free_tool_id", free_tool);
    stock_restart_events = wrap("restart_events", restart_events);
}
