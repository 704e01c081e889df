/* Finds the fields that move between patch releases, so that one wheel serves them all.
 *
 * A release keeps the layouts of objects and frames. But it may add a field in the middle of the runtime or the
 * interpreter, or at the end of a thread's public state, and all that follows then shifts. So we have CPython's own
 * functions put a known value in a field, and look for that near where our headers have the field. Its neighbours are
 * taken to have moved with it, and each is then probed in its new place. */

#include "jitd.h"
#include "probes.h"

#include <internal/pycore_opcode_utils.h>

Places jitd_places;
Names jitd_names;
_Py_GlobalMonitors *jitd_global_monitors;
ptrdiff_t jitd_thread_shift;
struct _Py_freelist *jitd_free_ints, *jitd_free_floats, *jitd_free_tuples, *jitd_free_lists;

/* In bytes. The releases of 3.14 differ by up to 32. */
enum { LARGEST_SHIFT = 2048 };

/* Where `owner` would start if the headers were right about its `field`, which holds `value`. So the result's fields
 * near that one are in their real places. NULL unless exactly one word nearby has the value. */
static void *realign(void *owner, size_t size, void *field, void *value) {
    ptrdiff_t expected = (char *)field - (char *)owner, end = Py_MIN(expected + LARGEST_SHIFT, (ptrdiff_t)size);
    void *realigned = NULL;
    for (ptrdiff_t offset = Py_MAX(expected - LARGEST_SHIFT, 0); offset < end; offset += sizeof value) {
        if (*(void **)((char *)owner + offset) != value) continue;
        if (realigned != NULL) return NULL;
        realigned = (char *)owner + (offset - expected);
    }
    return realigned;
}

#define REALIGN_INTERPRETER(field, value)                                                                      \
    realign(PyInterpreterState_Get(), _PyRuntime.debug_offsets.interpreter_state.size, &PyInterpreterState_Get()->field, \
            value)

static int ignore_reference(PyObject *object, PyRefTracerEvent event, void *data) {
    return 0;
}

static const char *find_reference_tracer(void) {
    void *data;
    PyRefTracer tracer = PyRefTracer_GetTracer(&data);
    if (tracer == NULL) PyRefTracer_SetTracer(ignore_reference, NULL);
    _PyRuntimeState *runtime = realign(&_PyRuntime, _PyRuntime.debug_offsets.runtime_state.size,
                                       &_PyRuntime.ref_tracer.tracer_func, tracer ? tracer : ignore_reference);
    if (tracer == NULL) PyRefTracer_SetTracer(NULL, data);
    REQUIRE("_PyRuntime.ref_tracer", runtime != NULL);
    jitd_places.reference_tracer = &runtime->ref_tracer.tracer_func;
    return NULL;
}

static PyObject *evaluate_as_usual(PyThreadState *tstate, Frame *frame, int throws) {
    return _PyEval_EvalFrameDefault(tstate, frame, throws);
}

static int ignore_function(PyFunction_WatchEvent event, PyFunctionObject *function, PyObject *value) {
    return 0;
}

static bool has_function_watchers(const uint8_t *watchers) {
    uint8_t before = *watchers;
    int id = PyFunction_AddWatcher(ignore_function);
    /* The JIT will not get one either, and will say so. */
    if (id < 0) return true;
    bool is_found = (*watchers ^ before) == 1 << id;
    PyFunction_ClearWatcher(id);
    return is_found;
}

static const char *find_hooks(void) {
    _PyFrameEvalFunction evaluator = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
    bool is_stock = evaluator == _PyEval_EvalFrameDefault;
    if (is_stock) _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluate_as_usual);
    PyInterpreterState *interp = REALIGN_INTERPRETER(eval_frame, is_stock ? evaluate_as_usual : evaluator);
    if (is_stock) _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluator);
    REQUIRE("interp->eval_frame", interp != NULL);
    REQUIRE("interp->active_func_watchers", has_function_watchers(&interp->active_func_watchers));
    jitd_places.frame_evaluator = &interp->eval_frame;
    jitd_places.function_watchers = &interp->active_func_watchers;
    return NULL;
}

static bool is_recycled_through(struct _Py_freelist *list, PyObject *object) {
    Py_XDECREF(object);
    return object != NULL && list->freelist == object && list->size > 0;
}

static const char *find_free_lists(void) {
    PyObject *freed = PyFloat_FromDouble(0.5);
    Py_XDECREF(freed);
    PyInterpreterState *interp = freed ? REALIGN_INTERPRETER(object_state.freelists.floats.freelist, freed) : NULL;
    REQUIRE("interp->object_state", interp != NULL);
    struct _Py_freelists *lists = &interp->object_state.freelists;
    REQUIRE("interp->object_state", is_recycled_through(&lists->ints, PyLong_FromLong(1 << 20)) &&
                                        is_recycled_through(&lists->tuples[1], PyTuple_New(2)) &&
                                        is_recycled_through(&lists->lists, PyList_New(0)));
    jitd_free_ints = &lists->ints;
    jitd_free_floats = &lists->floats;
    jitd_free_tuples = lists->tuples;
    jitd_free_lists = &lists->lists;
    return NULL;
}

/* `jitd_check_monitoring` probes the neighbours. */
static const char *find_constants_and_tools(void) {
    PyInterpreterState *interp = REALIGN_INTERPRETER(common_consts[CONSTANT_ASSERTIONERROR], PyExc_AssertionError);
    REQUIRE("interp->common_consts", interp != NULL);
    jitd_places.common_constants = interp->common_consts;
    jitd_global_monitors = &interp->monitors;
    jitd_places.tool_callbacks = interp->monitoring_callables;
    jitd_places.tool_names = interp->monitoring_tool_names;
    return NULL;
}

static const char *find_stack_limits(void) {
    jitd_thread_shift = _PyRuntime.debug_offsets.thread_state.size - sizeof(PyThreadState);
    _PyThreadStateImpl *thread = jitd_private_state(PyThreadState_Get());
    REQUIRE("thread->c_stack_top or thread->c_stack_soft_limit",
            thread->c_stack_soft_limit < (uintptr_t)&thread && thread->c_stack_top > (uintptr_t)&thread &&
                thread->c_stack_soft_limit - thread->c_stack_hard_limit <= 4 * _PyOS_STACK_MARGIN_BYTES);
    return NULL;
}

/* They are static, so we need own no reference. */
static const char *find_names(void) {
#define FIND_NAME(text) REQUIRE("string " #text, (jitd_names.text = PyUnicode_InternFromString(#text)) && _Py_IsImmortal(jitd_names.text));
    FOR_EACH_NAME(FIND_NAME)
    return NULL;
}

const char *jitd_find_places(void) {
    return find_reference_tracer() ?: find_hooks() ?: find_free_lists() ?: find_constants_and_tools() ?: find_stack_limits() ?: find_names();
}

const char *jitd_check_monitoring(PyObject *monitoring, int tool) {
    /* To probe `monitors` would instrument all running code. But it lies between the constants and the tools' names, so
     * it is in its place if both of those are. */
    SAMPLE name = PyObject_CallMethod(monitoring, "get_tool", "i", tool);
    REQUIRE("interp->monitors", name != NULL && jitd_places.tool_names[tool] == name);
    SAMPLE previous = PyObject_CallMethod(monitoring, "register_callback", "iiO", tool, 1 << PY_MONITORING_EVENT_JUMP, Py_True);
    REQUIRE("interp->monitoring_callables", jitd_places.tool_callbacks[tool][PY_MONITORING_EVENT_JUMP] == Py_True);
    SAMPLE code = (PyObject *)PyCode_NewEmpty("sample", "sample", 1);
    SAMPLE done = code ? PyObject_CallMethod(monitoring, "set_local_events", "iOi", tool, code, 1 << PY_MONITORING_EVENT_JUMP) : NULL;
    const _PyCoMonitoringData *data = done ? ((PyCodeObject *)code)->_co_monitoring : NULL;
    REQUIRE("monitoring data", data != NULL && data->local_monitors.tools[PY_MONITORING_EVENT_JUMP] == 1 << tool &&
                                   data->active_monitors.tools[PY_MONITORING_EVENT_JUMP] & 1 << tool);
    return NULL;
}
