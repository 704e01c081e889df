/* Layouts move between patch releases, and a mismatch would be silent. So what the runtime knows of
 * the interpreter's private structures is checked before it is used. */

#include "jitd.h"

struct _Py_freelist *jitd_free_ints, *jitd_free_floats;

static bool is_recycled_through(struct _Py_freelist *list, PyObject *object) {
    Py_XDECREF(object);
    return object != NULL && list->freelist == object && list->size > 0;
}

/* What differs, or NULL. */
const char *jitd_check_layouts(void) {
    const _Py_DebugOffsets *actual = &_PyRuntime.debug_offsets;
    if (Py_Version >> 16 != PY_VERSION_HEX >> 16 || actual->free_threaded) return "version";
    if (actual->interpreter_frame.size != sizeof(Frame) ||
        actual->interpreter_frame.localsplus != offsetof(Frame, localsplus) ||
        actual->interpreter_frame.instr_ptr != offsetof(Frame, instr_ptr) ||
        PyFrame_Type.tp_basicsize != offsetof(PyFrameObject, _f_frame_data) + offsetof(Frame, localsplus) ||
        actual->gen_object.gi_iframe != offsetof(PyGenObject, gi_iframe)) {
        return "frame";
    }
    if (actual->code_object.co_code_adaptive != offsetof(PyCodeObject, co_code_adaptive) ||
        actual->pyobject.size != sizeof(PyObject) || actual->type_object.size != sizeof(PyTypeObject) ||
        PyType_Type.tp_basicsize != sizeof(PyHeapTypeObject) || actual->dict_object.size != sizeof(PyDictObject) ||
        PyFunction_Type.tp_basicsize != sizeof(PyFunctionObject)) {
        return "object";
    }
    _PyThreadStateImpl *thread = (_PyThreadStateImpl *)PyThreadState_Get();
    if (actual->thread_state.size != sizeof(PyThreadState) ||
        actual->thread_state.datastack_chunk != offsetof(PyThreadState, datastack_chunk) ||
        thread->c_stack_soft_limit >= (uintptr_t)&thread || thread->c_stack_top <= (uintptr_t)&thread) {
        return "thread state";
    }
    jitd_free_ints = &thread->base.interp->object_state.freelists.ints;
    jitd_free_floats = &thread->base.interp->object_state.freelists.floats;
    /* It ends with a thread state, which is longer in a build that has CPython's own JIT. */
    bool has_same_end = actual->interpreter_state.size == sizeof(PyInterpreterState) ||
                        _PyRuntime.main_tstate == &thread->base.interp->_initial_thread.base;
    if (!has_same_end ||
        actual->interpreter_state.gc != offsetof(PyInterpreterState, gc) ||
        !is_recycled_through(jitd_free_ints, PyLong_FromLong(1 << 20)) ||
        !is_recycled_through(jitd_free_floats, PyFloat_FromDouble(0.5))) {
        return "interpreter state";
    }
    return NULL;
}

/* The module `greenlet` copies suspended C stacks to the heap. */
bool jitd_has_greenlets(void) {
    static PyObject *name;
    if (name == NULL && (name = PyUnicode_InternFromString("greenlet")) == NULL) PyErr_Clear();
    PyObject *modules = jitd_interpreter->imports.modules;
    return name == NULL || !PyDict_CheckExact(modules) || jitd_dict_place((PyDictObject *)modules, name) != NULL;
}
