/* Attaches a record to each warm code object of the main interpreter, which owns it from then on. */

#include "jitd.h"

Py_ssize_t jitd_record_index;
PyInterpreterState *jitd_interpreter;

static Record probe;

static void free_record(void *record) {
    if (record != NULL && record != &probe) jitd_free_record(record);
}

Record *jitd_record_of(PyCodeObject *code) {
    return jitd_record_in(PyThreadState_GetUnchecked(), code);
}

/* False without memory. */
bool jitd_attach_record(PyCodeObject *code, Record *record) {
    if (PyInterpreterState_Get() != jitd_interpreter) return false;
    return PyUnstable_Code_SetExtra((PyObject *)code, jitd_record_index, record) == 0;
}

/* False with an exception set. No header declares `co_extra`, so `jitd_record_in` is tried on a sample. */
bool jitd_start_records(void) {
    jitd_interpreter = PyInterpreterState_Main();
    jitd_clear_attribute_cache();
    jitd_clear_instance_cache();
    jitd_record_index = PyUnstable_Eval_RequestCodeExtraIndex(free_record);
    if (jitd_record_index < 0) return PyErr_Format(PyExc_RuntimeError, "code objects have no room for more tools");
    PyCodeObject *sample = PyCode_NewEmpty("sample", "sample", 1);
    bool is_found = sample != NULL && jitd_attach_record(sample, &probe) && jitd_record_of(sample) == &probe;
    Py_XDECREF(sample);
    return is_found || PyErr_Format(PyExc_RuntimeError, "it does not know this CPython's co_extra; upgrade jitd");
}
