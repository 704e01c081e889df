/* The fields of CPython's runtime, main interpreter and threads that move between patch releases. places.c finds them
 * at import. No other file may take their offsets from the headers, not even through an inline function of CPython's. */

typedef struct {
    /* `_PyRuntime.ref_tracer` */
    PyRefTracer *reference_tracer;
    /* The main interpreter's. */
    _PyFrameEvalFunction *frame_evaluator;
    uint8_t *function_watchers;
    PyObject **common_constants;
    PyObject *(*tool_callbacks)[_PY_MONITORING_EVENTS];
    PyObject **tool_names;
} Places;

extern Places jitd_places;

/* The main interpreter's too. It is a variable of its own, so that Rust can name it. */
extern _Py_GlobalMonitors *jitd_global_monitors;

/* By how many bytes the private part of a thread's state has moved. */
extern ptrdiff_t jitd_thread_shift;

static inline _PyThreadStateImpl *jitd_private_state(PyThreadState *tstate) {
    return (_PyThreadStateImpl *)((char *)tstate + jitd_thread_shift);
}

/* In place of `_Py_ID`, whose strings lie in the runtime. */
#define FOR_EACH_NAME(each) \
    each(__class__) each(__contains__) each(__getattribute__) each(__instancecheck__) each(__name__) each(__setattr__) \
    each(_abc_impl) each(name) each(obj)
#define DECLARE_NAME(text) PyObject *text;
typedef struct {
    FOR_EACH_NAME(DECLARE_NAME)
} Names;

extern Names jitd_names;

/* Each returns what it has not found, or NULL. The second needs a monitoring tool. */
const char *jitd_find_places(void);
const char *jitd_check_monitoring(PyObject *monitoring, int tool);

/* In place of `_PyEval_EvalFrame`, for the main interpreter. */
static inline PyObject *jitd_interpret(PyThreadState *tstate, Frame *frame) {
    _PyFrameEvalFunction hook = *jitd_places.frame_evaluator;
    return hook == NULL ? _PyEval_EvalFrameDefault(tstate, frame, 0) : hook(tstate, frame, 0);
}
