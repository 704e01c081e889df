/* Run at build time. It prints, as Rust, the offsets and numbers that compiled code relies on. */

#include "jitd.h"

#include <internal/pycore_function.h>
#include <internal/pycore_list.h>
#include <internal/pycore_moduleobject.h>
#include <internal/pycore_opcode_utils.h>
#include <internal/pycore_tuple.h>

#define NEED_OPCODE_METADATA
#include <internal/pycore_opcode_metadata.h>

#define VALUE(type, name, value) printf("pub const %s: %s = %lld;\n", #name, #type, (long long)(value))
#define OFFSET(name, type, field) VALUE(usize, name, offsetof(type, field))
#define SAME(type, name) VALUE(type, name, name)

static void print_frames(void) {
    OFFSET(FRAME_CODE, Frame, f_executable);
    OFFSET(FRAME_PREVIOUS, Frame, previous);
    OFFSET(FRAME_FUNCTION, Frame, f_funcobj);
    OFFSET(FRAME_GLOBALS, Frame, f_globals);
    OFFSET(FRAME_BUILTINS, Frame, f_builtins);
    OFFSET(FRAME_NAMESPACE, Frame, f_locals);
    OFFSET(FRAME_OBJECT, Frame, frame_obj);
    OFFSET(FRAME_INSTRUCTION, Frame, instr_ptr);
    OFFSET(FRAME_STACK_POINTER, Frame, stackpointer);
    OFFSET(FRAME_RETURN_OFFSET, Frame, return_offset);
    OFFSET(FRAME_LOCALS, Frame, localsplus);
    /* One store of zero sets `return_offset`, `owner` and `visited`. */
    static_assert(FRAME_OWNED_BY_THREAD == 0, "");
    static_assert(offsetof(Frame, return_offset) + 8 == offsetof(Frame, localsplus), "");

    OFFSET(THREAD_EVAL_BREAKER, PyThreadState, eval_breaker);
    OFFSET(THREAD_RECURSION, PyThreadState, py_recursion_remaining);
    OFFSET(THREAD_FRAME, PyThreadState, current_frame);
    OFFSET(THREAD_EXCEPTION, PyThreadState, current_exception);
    OFFSET(THREAD_DATA_TOP, PyThreadState, datastack_top);
    OFFSET(THREAD_DATA_LIMIT, PyThreadState, datastack_limit);
    OFFSET(THREAD_STACK_TOP, _PyThreadStateImpl, c_stack_top);
    OFFSET(THREAD_STACK_LIMIT, _PyThreadStateImpl, c_stack_soft_limit);
    VALUE(i64, EVENTS_MASK, _PY_EVAL_EVENTS_MASK);

    SAME(i64, STATUS_TAG);
    SAME(i64, DECLINED);
    SAME(i64, EXITED);
    SAME(i64, AT_RETURN);
    SAME(i64, UNCAUGHT);
    SAME(i64, INTERRUPTED);
    SAME(u32, DISCARDS_RESULT);
    SAME(u32, HAS_FRAME_HOOK);
    SAME(u32, HAS_ALLOCATION_TRACER);
    SAME(u32, HAS_TRACER);
    SAME(u32, HAS_NO_STACK);
    SAME(u32, HAS_NO_RESERVE);
}

static void print_code(void) {
    OFFSET(CODE_UNITS, PyCodeObject, co_code_adaptive);
    OFFSET(CODE_CONSTANTS, PyCodeObject, co_consts);
    OFFSET(CODE_NAMES, PyCodeObject, co_names);
    OFFSET(CODE_LOCAL_NAMES, PyCodeObject, co_localsplusnames);
    OFFSET(CODE_HANDLERS, PyCodeObject, co_exceptiontable);
    OFFSET(CODE_FLAGS, PyCodeObject, co_flags);
    OFFSET(CODE_POSITIONAL, PyCodeObject, co_argcount);
    OFFSET(CODE_POSITIONAL_ONLY, PyCodeObject, co_posonlyargcount);
    OFFSET(CODE_KEYWORD_ONLY, PyCodeObject, co_kwonlyargcount);
    OFFSET(CODE_LOCALS, PyCodeObject, co_nlocalsplus);
    OFFSET(CODE_FREE, PyCodeObject, co_nfreevars);
    OFFSET(CODE_FRAME_SIZE, PyCodeObject, co_framesize);
    OFFSET(CODE_FIRST_LINE, PyCodeObject, co_firstlineno);
    OFFSET(CODE_FILE, PyCodeObject, co_filename);
    OFFSET(CODE_NAME, PyCodeObject, co_qualname);

    OFFSET(FUNCTION_CODE, PyFunctionObject, func_code);
    OFFSET(FUNCTION_GLOBALS, PyFunctionObject, func_globals);
    OFFSET(FUNCTION_BUILTINS, PyFunctionObject, func_builtins);
    OFFSET(FUNCTION_DEFAULTS, PyFunctionObject, func_defaults);
    OFFSET(FUNCTION_CLOSURE, PyFunctionObject, func_closure);
    OFFSET(FUNCTION_VECTORCALL, PyFunctionObject, vectorcall);
    OFFSET(FUNCTION_VERSION, PyFunctionObject, func_version);
    VALUE(u32, FIRST_FUNCTION_VERSION, FUNC_VERSION_FIRST_VALID);
    OFFSET(METHOD_FUNCTION, PyMethodObject, im_func);
    OFFSET(METHOD_SELF, PyMethodObject, im_self);
}

static void print_objects(void) {
    OFFSET(OBJECT_TYPE, PyObject, ob_type);
    OFFSET(OBJECT_FLAGS, PyObject, ob_flags);
    OFFSET(OBJECT_SIZE, PyVarObject, ob_size);
    VALUE(i32, OBJECT_MANAGED_DICT, MANAGED_DICT_OFFSET);
    OFFSET(VALUES_CAPACITY, PyDictValues, capacity);
    OFFSET(VALUES_SIZE, PyDictValues, size);
    OFFSET(VALUES_VALID, PyDictValues, valid);
    OFFSET(VALUES_ITEMS, PyDictValues, values);
    OFFSET(TYPE_SHARED_KEYS, PyHeapTypeObject, ht_cached_keys);
    OFFSET(KEYS_ENTRIES, PyDictKeysObject, dk_nentries);
    OFFSET(DICT_KEYS, PyDictObject, ma_keys);
    OFFSET(DICT_USED, PyDictObject, ma_used);
    OFFSET(DICT_SPLIT_VALUES, PyDictObject, ma_values);
    OFFSET(DICT_WATCHERS, PyDictObject, _ma_watcher_tag);
#ifdef MODULE_WATCHER_ID
    VALUE(i64, MODULE_WATCHER_MARK, 1 << MODULE_WATCHER_ID);
#else
    VALUE(i64, MODULE_WATCHER_MARK, 0);
#endif
    OFFSET(SET_USED, PySetObject, used);
    OFFSET(MODULE_DICT, PyModuleObject, md_dict);
    OFFSET(CELL_VALUE, PyCellObject, ob_ref);
    OFFSET(LIST_ITEMS, PyListObject, ob_item);
    OFFSET(LIST_CAPACITY, PyListObject, allocated);
    OFFSET(TUPLE_ITEMS, PyTupleObject, ob_item);
    OFFSET(BYTES_ITEMS, PyBytesObject, ob_sval);
    OFFSET(BYTEARRAY_ITEMS, PyByteArrayObject, ob_start);
    OFFSET(ARRAY_ITEMS, Array, items);
    OFFSET(ARRAY_FORMAT, Array, format);
    OFFSET(GENERATOR_STATE, PyGenObject, gi_frame_state);
    OFFSET(GENERATOR_FRAME, PyGenObject, gi_iframe);
    VALUE(i64, GENERATOR_SUSPENDED, FRAME_SUSPENDED);
    VALUE(u8, GENERATOR_CREATED, (uint8_t)FRAME_CREATED);
    OFFSET(STR_LENGTH, PyASCIIObject, length);
    OFFSET(FLOAT_VALUE, PyFloatObject, ob_fval);
    OFFSET(INT_TAG, PyLongObject, long_value.lv_tag);
    OFFSET(INT_DIGIT, PyLongObject, long_value.ob_digit);
    static_assert(PyLong_SHIFT == 30 && NON_SIZE_BITS == 3, "");
    VALUE(i64, INT_SIZE, sizeof(PyLongObject));
    VALUE(i64, SMALL_INTS_START, -_PY_NSMALLNEGINTS);
    VALUE(i64, SMALL_INTS_END, _PY_NSMALLPOSINTS);
    OFFSET(RANGE_ITERATOR_NEXT, _PyRangeIterObject, start);
    OFFSET(RANGE_ITERATOR_STEP, _PyRangeIterObject, step);
    OFFSET(RANGE_ITERATOR_LEFT, _PyRangeIterObject, len);
    OFFSET(ITERATOR_INDEX, _PyListIterObject, it_index);
    OFFSET(ITERATOR_SEQUENCE, _PyListIterObject, it_seq);
    static_assert(offsetof(_PyListIterObject, it_seq) == offsetof(_PyTupleIterObject, it_seq), "");
    VALUE(i64, FREE_LIST_LIMIT, Py_MIN(Py_ints_MAXFREELIST, Py_floats_MAXFREELIST));
    OFFSET(FREE_LIST_SIZE, struct _Py_freelist, size);
}

int main(void) {
    print_frames();
    print_code();
    print_objects();
    printf("pub const SINCE_3_15: bool = %s;\n", SINCE_3_15 ? "true" : "false");
#ifdef Py_REF_DEBUG
    puts("pub const TOTALS_REFERENCES: bool = true;");
#else
    puts("pub const TOTALS_REFERENCES: bool = false;");
#endif
    puts("#[allow(dead_code)]\npub mod opcode {");
    for (int opcode = 0; opcode < 256; opcode++) {
        const char *name = _PyOpcode_OpName[opcode];
        if (name != NULL) printf("pub const %s: u8 = %d;\n", name, opcode);
    }
    puts("}");
}
