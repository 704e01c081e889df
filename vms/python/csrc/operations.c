/* The general case of each instruction that can run guest code or fail. */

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

#define OPERATION(name)                                                                            \
    static inline PyObject *name##_body(PyThreadState *tstate, Frame *frame, PyObject **in, int oparg); \
    static PyObject *name(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned) {       \
        PyObject *result = name##_body(tstate, tstate->current_frame, in, oparg);                  \
        jitd_release_operands(in, owned);                                                          \
        return result;                                                                             \
    }                                                                                              \
    static inline PyObject *name##_body(PyThreadState *tstate, Frame *frame, PyObject **in, int oparg)

#define NAME(index) PyTuple_GET_ITEM(_PyFrame_GetCode(frame)->co_names, index)
#define CELL(index) ((PyCellObject *)PyStackRef_AsPyObjectBorrow(frame->localsplus[index]))

/* For an instruction that has no result. */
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

Operation *const jitd_operations[256] = {
    [BINARY_OP] = binary_op,
    [BINARY_SLICE] = binary_slice,
    [BUILD_INTERPOLATION] = build_interpolation,
    [BUILD_LIST] = build_list,
    [BUILD_MAP] = build_map,
    [BUILD_SET] = build_set,
    [BUILD_SLICE] = build_slice,
    [BUILD_STRING] = build_string,
    [BUILD_TEMPLATE] = build_template,
    [CALL] = jitd_call,
    [CALL_FUNCTION_EX] = jitd_call_unpacked,
    [CALL_INTRINSIC_1] = intrinsic_1,
    [CALL_INTRINSIC_2] = intrinsic_2,
    [CALL_KW] = jitd_call_with_names,
    [CHECK_EG_MATCH] = check_group_match,
    [CHECK_EXC_MATCH] = check_exception_match,
    [COMPARE_OP] = compare,
    [CONTAINS_OP] = contains,
    [CONVERT_VALUE] = convert_value,
    [DELETE_ATTR] = delete_attribute,
    [DELETE_DEREF] = delete_cell,
    /* Compiled code deletes a bound local itself. */
    [DELETE_FAST] = load_checked,
    [DELETE_GLOBAL] = delete_global,
    [DELETE_NAME] = delete_name,
    [DELETE_SUBSCR] = delete_item,
    [DICT_MERGE] = dict_merge,
    [DICT_UPDATE] = dict_update,
    [END_ASYNC_FOR] = end_async_for,
    [FORMAT_SIMPLE] = format_simple,
    [FORMAT_WITH_SPEC] = format_with_spec,
    [FOR_ITER] = jitd_next,
    [GET_AITER] = get_async_iterator,
    [GET_ANEXT] = get_async_next,
    [GET_AWAITABLE] = get_awaitable,
    [GET_ITER] = get_iterator,
    [GET_LEN] = get_length,
#if !SINCE_3_15
    [GET_YIELD_FROM_ITER] = get_delegate,
#endif
    [IMPORT_FROM] = import_from,
    [IMPORT_NAME] = import_name,
    [LIST_APPEND] = list_append,
    [LIST_EXTEND] = list_extend,
    [LOAD_ATTR] = load_attribute,
    [LOAD_BUILD_CLASS] = load_build_class,
    [LOAD_DEREF] = load_cell,
    [LOAD_FAST_CHECK] = load_checked,
    [LOAD_FROM_DICT_OR_DEREF] = load_from_dict_or_cell,
    [LOAD_FROM_DICT_OR_GLOBALS] = load_from_dict_or_globals,
    [LOAD_GLOBAL] = load_global,
    [LOAD_LOCALS] = load_namespace,
    [LOAD_NAME] = load_name,
    [LOAD_SPECIAL] = load_special,
    [LOAD_SUPER_ATTR] = load_super_attribute,
    [MAKE_FUNCTION] = make_function,
    [MAP_ADD] = map_add,
    [MATCH_CLASS] = match_class,
    [MATCH_KEYS] = match_keys,
    [MATCH_MAPPING] = match_mapping,
    [MATCH_SEQUENCE] = match_sequence,
    [POP_EXCEPT] = pop_except,
    [PUSH_EXC_INFO] = push_exception_info,
    [RAISE_VARARGS] = raise_exception,
    [RERAISE] = reraise,
    [SEND] = jitd_send,
    [SETUP_ANNOTATIONS] = set_up_annotations,
    [SET_ADD] = set_add,
    [SET_FUNCTION_ATTRIBUTE] = set_function_attribute,
    [SET_UPDATE] = set_update,
    [STORE_ATTR] = store_attribute,
    [STORE_GLOBAL] = store_global,
    [STORE_NAME] = store_name,
    [STORE_SLICE] = store_slice,
    [STORE_SUBSCR] = store_item,
    [TO_BOOL] = to_bool,
    [UNARY_INVERT] = invert,
    [UNARY_NEGATIVE] = negate,
    [UNPACK_EX] = unpack_starred,
    [UNPACK_SEQUENCE] = unpack,
    [WITH_EXCEPT_START] = exit_with_exception,
};

PyObject *jitd_common_constant(int index) {
    PyObject **constants = PyInterpreterState_Get()->common_consts;
    return index < NUM_COMMON_CONSTANTS ? constants[index] : NULL;
}

PyTypeObject *jitd_lazy_import_class(void) {
#if SINCE_3_15
    return &PyLazyImport_Type;
#else
    return NULL;
#endif
}
