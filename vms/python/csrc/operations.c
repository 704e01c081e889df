/* The general case of each instruction that can run guest code or fail: a routine that does what the
 * interpreter would. `translate/general.rs` emits the calls, and `Operation` in jitd.h is their contract. */

#include "jitd.h"

#include <internal/pycore_function.h>
#include <internal/pycore_interpolation.h>
#include <internal/pycore_intrinsics.h>
#include <internal/pycore_list.h>
#include <internal/pycore_opcode_utils.h>
#include <internal/pycore_pyerrors.h>
#include <internal/pycore_setobject.h>
#include <internal/pycore_template.h>
#include <internal/pycore_unicodeobject.h>
#if SINCE_3_15
#include <internal/pycore_import.h>
#include <internal/pycore_lazyimportobject.h>
#endif

extern Operation *jitd_operations[256];

#define DEFINE(opcode, routine, body)                                                                   \
    static inline PyObject *body(PyThreadState *tstate, Frame *frame, PyObject **in, int oparg);        \
    static PyObject *routine(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {         \
        PyObject *result = body(tstate, tstate->current_frame, in, oparg);                              \
        jitd_release_operands(in, owned);                                                               \
        return result;                                                                                  \
    }                                                                                                   \
    static __attribute__((constructor)) void add_##routine(void) { jitd_operations[opcode] = routine; } \
    static inline PyObject *body(PyThreadState *tstate, Frame *frame, PyObject **in, int oparg)

/* Each defines the routine for an opcode, from a block or an expression that only borrows its operands. */
#define OPERATION(opcode) DEFINE(opcode, general_##opcode, opcode##_body)
#define RETURNS(opcode, result) DEFINE(opcode, general_##opcode, opcode##_body) { return result; }

#define NAME(index) PyTuple_GET_ITEM(_PyFrame_GetCode(frame)->co_names, index)
#define CELL(index) ((PyCellObject *)PyStackRef_AsPyObjectBorrow(frame->localsplus[index]))

/* What a routine returns if its instruction has no result. */
static PyObject *done(int status) {
    return status < 0 ? NULL : Py_None;
}

static PyObject *truth(int status) {
    return status < 0 ? NULL : status ? Py_True : Py_False;
}

#include "operations/containers.h"
#include "operations/exceptions.h"
#include "operations/names.h"
#include "operations/protocols.h"

/* Indexed by opcode. The macros above add their routines when the library is loaded; these release their own operands. */
Operation *jitd_operations[256] = {
    [BINARY_OP] = binary_operation,
    [CALL] = jitd_call,
    [CALL_FUNCTION_EX] = jitd_call_unpacked,
    [CALL_KW] = jitd_call_with_names,
    [CHECK_EG_MATCH] = check_group_match,
    [COMPARE_OP] = compare,
    /* Compiled code deletes a bound local itself, so this only has to raise. */
    [DELETE_FAST] = general_LOAD_FAST_CHECK,
    [FOR_ITER] = jitd_next,
    [LOAD_SUPER_ATTR] = load_super_attribute,
    [SEND] = jitd_send,
    [UNPACK_EX] = unpack_starred,
    [UNPACK_SEQUENCE] = unpack,
};

PyObject *jitd_common_constant(int index) {
    return index < NUM_COMMON_CONSTANTS ? jitd_places.common_constants[index] : NULL;
}

PyTypeObject *jitd_lazy_import_class(void) {
#if SINCE_3_15
    return &PyLazyImport_Type;
#else
    return NULL;
#endif
}
