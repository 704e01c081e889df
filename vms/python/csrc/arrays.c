/* The module `array` has no header, so `Array` is checked at run time: its size against the offset of the
 * field that follows, and its items against the buffer. An array that fails gets no fast path. */

#include "jitd.h"

/* The entry of the module's table for each type code that has been seen. */
const void *jitd_array_formats[128];

bool jitd_is_array_class(PyTypeObject *type) {
    return type->tp_flags & Py_TPFLAGS_IMMUTABLETYPE && type->tp_weaklistoffset == sizeof(Array) &&
           strcmp(type->tp_name, "array.array") == 0;
}

/* Zero if compiled code cannot use the array. */
uint8_t jitd_array_code(Array *array) {
    Py_buffer view;
    if (PyObject_GetBuffer((PyObject *)array, &view, PyBUF_FORMAT | PyBUF_ND) < 0) {
        PyErr_Clear();
        return 0;
    }
    bool fits = view.buf == array->items && view.shape[0] == Py_SIZE(array) && strlen(view.format) == 1;
    uint8_t code = fits ? view.format[0] & 127 : 0;
    PyBuffer_Release(&view);
    jitd_array_formats[code] = array->format;
    return code;
}

/* Likewise for a memoryview. */
uint8_t jitd_view_code(PyMemoryViewObject *view) {
    bool is_usable = !(view->flags & (_Py_MEMORYVIEW_RELEASED | _Py_MEMORYVIEW_PIL)) &&
                     !(view->mbuf->flags & _Py_MANAGED_BUFFER_RELEASED) && view->view.ndim == 1;
    return is_usable && strlen(view->view.format) == 1 ? view->view.format[0] : 0;
}
