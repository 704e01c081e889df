/* Each warm code object of the main interpreter owns a record. */

#include "jitd.h"

Py_ssize_t jitd_record_index;
PyInterpreterState *jitd_interpreter;

bool jitd_start_records(freefunc free_record) {
    jitd_interpreter = PyInterpreterState_Main();
    jitd_record_index = PyUnstable_Eval_RequestCodeExtraIndex(free_record);
    if (jitd_record_index < 0) PyErr_SetString(PyExc_RuntimeError, "code objects have no room for more tools");
    return jitd_record_index >= 0;
}

Record *jitd_record_of(PyCodeObject *code) {
    return jitd_record_in(PyThreadState_GetUnchecked(), code);
}

/* False without memory. */
bool jitd_attach_record(PyCodeObject *code, Record *record) {
    if (PyInterpreterState_Get() != jitd_interpreter) return false;
    return PyUnstable_Code_SetExtra((PyObject *)code, jitd_record_index, record) == 0;
}
