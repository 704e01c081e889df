/* Run at build time. It prints, as Rust, the offsets and numbers that `src/abi.rs` includes. */

#include "jitd.h"

#include <internal/pycore_function.h>
#include <internal/pycore_intrinsics.h>
#include <internal/pycore_list.h>
#include <internal/pycore_moduleobject.h>
#include <internal/pycore_opcode_utils.h>
#include <internal/pycore_tuple.h>

#define NEED_OPCODE_METADATA
#include <internal/pycore_opcode_metadata.h>

#define VALUE(type, name, value) printf("pub const %s: %s = %lld;\n", #name, #type, (long long)(value))
#define BYTES(type, field) sizeof(((type *)0)->field)
#define OFFSET(name, type, field)              \
    VALUE(usize, name, offsetof(type, field)); \
    printf("#[allow(non_snake_case, dead_code)] pub mod %s { pub const BYTES: usize = %zu; }\n", #name, BYTES(type, field))
/* For a field that Rust reads or writes as a plain word, with no check of its own. */
#define WORD(name, type, field) \
    OFFSET(name, type, field);  \
    static_assert(BYTES(type, field) == sizeof(void *), #type "." #field " is not a word")
#define SAME(type, name) VALUE(type, name, name)

/* The structures that Rust declares too, with each field that it uses. Those of the stable ABI cannot change. */
#define FIELD(type, field) {#type "." #field, offsetof(type, field), BYTES(type, field)}
#define SLOT(field) FIELD(PyTypeObject, field)
static const struct {
    const char *name;
    size_t offset, bytes;
} MIRRORED[] = {
    FIELD(Record, entry), FIELD(Record, countdown), FIELD(Record, stack_words), FIELD(Record, readonly_parameters),
    FIELD(Record, needs_real_frame), FIELD(Record, is_entry_useless), FIELD(Record, is_small), FIELD(Record, is_called_from_c),
    FIELD(Handler, target), FIELD(Handler, depth), FIELD(Handler, pushes_lasti),
    FIELD(PyCFunctionObject, m_ml), FIELD(PyCFunctionObject, m_self), FIELD(PyDescrObject, d_type),
    FIELD(PyMethodDescrObject, d_method), FIELD(PyMemberDescrObject, d_member),
    SLOT(tp_name), SLOT(tp_basicsize), SLOT(tp_flags), SLOT(tp_base), SLOT(tp_mro), SLOT(tp_dict), SLOT(tp_dictoffset),
    SLOT(tp_getattro), SLOT(tp_setattro), SLOT(tp_richcompare), SLOT(tp_descr_get), SLOT(tp_descr_set), SLOT(tp_call),
    SLOT(tp_new), SLOT(tp_init), SLOT(tp_alloc), SLOT(tp_finalize), SLOT(tp_del), SLOT(tp_vectorcall), SLOT(tp_iter), SLOT(tp_iternext),
};
#define SAME_SIZE(type) printf("const _: () = assert!(size_of::<%s>() == %zu, \"%s has another size in C\");\n", #type, sizeof(type), #type)

static void print_frames(void) {
    /* The low bits of a stack reference. */
    VALUE(usize, ABSENT, PyStackRef_NULL_BITS);
    VALUE(usize, BORROWED, Py_TAG_REFCNT);
    VALUE(usize, INT_MARK, Py_INT_TAG);
    static_assert(PyStackRef_NULL_BITS == 1 && Py_TAG_REFCNT == 1 && Py_INT_TAG == 3, "the tags of _PyStackRef");
    WORD(FRAME_CODE, Frame, f_executable);
    WORD(FRAME_PREVIOUS, Frame, previous);
    WORD(FRAME_FUNCTION, Frame, f_funcobj);
    WORD(FRAME_GLOBALS, Frame, f_globals);
    WORD(FRAME_BUILTINS, Frame, f_builtins);
    WORD(FRAME_NAMESPACE, Frame, f_locals);
    WORD(FRAME_OBJECT, Frame, frame_obj);
    WORD(FRAME_INSTRUCTION, Frame, instr_ptr);
    WORD(FRAME_STACK_POINTER, Frame, stackpointer);
    OFFSET(FRAME_RETURN_OFFSET, Frame, return_offset);
    WORD(FRAME_LOCALS, Frame, localsplus[0]);
    /* One store of zero sets `return_offset`, `owner` and `visited`. */
    static_assert(FRAME_OWNED_BY_THREAD == 0, "Frame.owner");
    static_assert(BYTES(Frame, return_offset) == 2 && offsetof(Frame, return_offset) + 8 == offsetof(Frame, localsplus), "Frame.return_offset");

    WORD(THREAD_EVAL_BREAKER, PyThreadState, eval_breaker);
    OFFSET(THREAD_RECURSION, PyThreadState, py_recursion_remaining);
    OFFSET(THREAD_ORIGIN_DEPTH, PyThreadState, coroutine_origin_tracking_depth);
    WORD(THREAD_FRAME, PyThreadState, current_frame);
    WORD(THREAD_EXCEPTION, PyThreadState, current_exception);
    WORD(THREAD_DATA_TOP, PyThreadState, datastack_top);
    WORD(THREAD_DATA_LIMIT, PyThreadState, datastack_limit);
    /* Whoever uses these two adds `jitd_thread_shift`. */
    WORD(THREAD_STACK_TOP, _PyThreadStateImpl, c_stack_top);
    WORD(THREAD_STACK_LIMIT, _PyThreadStateImpl, c_stack_soft_limit);
    VALUE(i64, EVENTS_MASK, _PY_EVAL_EVENTS_MASK);

    WORD(RECORD_ENTRY, Record, entry);
    SAME(i64, STATUS_TAG);
    SAME(i64, DECLINED);
    SAME(i64, EXITED);
    SAME(i64, AT_RETURN);
    SAME(i64, UNCAUGHT);
    SAME(i64, INTERRUPTED);
    SAME(u32, SEQUEL_SHIFT);
    SAME(u32, HELD_SHIFT);
    SAME(u32, THEN_KEEP);
    SAME(u32, THEN_DISCARD);
    SAME(u32, THEN_ATTRIBUTE);
    SAME(u32, THEN_OPERATOR);
    SAME(u32, THEN_COMPARISON);
    SAME(u32, THEN_TRUTH);
    SAME(u32, THEN_LENGTH_AS_TRUTH);
    SAME(u32, THEN_LENGTH);
    SAME(u32, THEN_CONTAINMENT);
    SAME(u32, THEN_INSTANCE);
    SAME(u32, THEN_ITEM);
    SAME(u32, THEN_ITERATOR);
    SAME(u32, THEN_NEXT);
    SAME(u32, THEN_VALUE);
    SAME(u32, THEN_PRESENCE);
    SAME(u32, THEN_VALUE_OR_DEFAULT);
    SAME(u32, THEN_REPLY);
    SAME(u32, THEN_FIRST);
    SAME(u32, THEN_ANY);
    SAME(u32, THEN_ALL);
    SAME(u32, THEN_SUM);
    SAME(u32, THEN_COLLECTION);
    printf("pub const RELEASES_LEFT_FIRST: bool = %s;\n", RELEASES_LEFT_FIRST ? "true" : "false");
    static_assert(INLINE_CACHE_ENTRIES_LOAD_ATTR < 15, "the length of an instruction fits below SEQUEL_SHIFT");
    SAME(u32, HAS_FRAME_HOOK);
    SAME(u32, HAS_ALLOCATION_TRACER);
    SAME(u32, HAS_TRACER);
    SAME(u32, HAS_NO_STACK);
    SAME(u32, HAS_NO_RESERVE);
}

static void print_code(void) {
    OFFSET(CODE_UNITS, PyCodeObject, co_code_adaptive[0]);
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
    OFFSET(FUNCTION_KEYWORD_DEFAULTS, PyFunctionObject, func_kwdefaults);
    OFFSET(FUNCTION_CLOSURE, PyFunctionObject, func_closure);
    WORD(FUNCTION_MODULE, PyFunctionObject, func_module);
    OFFSET(FUNCTION_VECTORCALL, PyFunctionObject, vectorcall);
    OFFSET(FUNCTION_VERSION, PyFunctionObject, func_version);
    VALUE(u32, FIRST_FUNCTION_VERSION, FUNC_VERSION_FIRST_VALID);
    VALUE(u32, LIST_TO_TUPLE, INTRINSIC_LIST_TO_TUPLE);
    VALUE(u32, SETS_CLOSURE, MAKE_FUNCTION_CLOSURE);
    static_assert(NB_ADD == 0 && NB_AND == 1 && NB_FLOOR_DIVIDE == 2 && NB_LSHIFT == 3 && NB_MATRIX_MULTIPLY == 4 &&
                      NB_MULTIPLY == 5 && NB_REMAINDER == 6 && NB_OR == 7 && NB_POWER == 8 && NB_RSHIFT == 9 &&
                      NB_SUBTRACT == 10 && NB_TRUE_DIVIDE == 11 && NB_XOR == 12 && NB_INPLACE_ADD == 13 && NB_SUBSCR == 26,
                  "the order of bytecode::Operator");
    OFFSET(METHOD_FUNCTION, PyMethodObject, im_func);
    OFFSET(METHOD_SELF, PyMethodObject, im_self);
    WORD(PARTIAL_FUNCTION, Partial, function);
    WORD(PARTIAL_ARGS, Partial, args);
    WORD(PARTIAL_KEYWORDS, Partial, keywords);
    WORD(PARTIAL_PLACEHOLDERS, Partial, placeholders);
    OFFSET(NATIVE_DEFINITION, PyCFunctionObject, m_ml);
    OFFSET(NATIVE_SELF, PyCFunctionObject, m_self);
    OFFSET(NATIVE_CLASS, PyCMethodObject, mm_class);
    OFFSET(DESCRIPTOR_DEFINITION, PyMethodDescrObject, d_method);
    OFFSET(DESCRIPTOR_CLASS, PyDescrObject, d_type);
    OFFSET(DEFINITION_FUNCTION, PyMethodDef, ml_meth);
    OFFSET(DEFINITION_FLAGS, PyMethodDef, ml_flags);
}

static void print_objects(void) {
    OFFSET(OBJECT_COUNT, PyObject, ob_refcnt);
    OFFSET(OBJECT_TYPE, PyObject, ob_type);
    OFFSET(OBJECT_FLAGS, PyObject, ob_flags);
    static_assert(_Py_IMMORTAL_FLAGS == Py_TAG_REFCNT, "PyObject.ob_flags gives the tag of a stack reference");
    OFFSET(OBJECT_SIZE, PyVarObject, ob_size);
    VALUE(u64, HAS_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
    VALUE(u64, HAS_MANAGED_DICT, Py_TPFLAGS_MANAGED_DICT);
    VALUE(i32, OBJECT_MANAGED_DICT, MANAGED_DICT_OFFSET);
    OFFSET(VALUES_CAPACITY, PyDictValues, capacity);
    OFFSET(VALUES_SIZE, PyDictValues, size);
    OFFSET(VALUES_VALID, PyDictValues, valid);
    WORD(VALUES_ITEMS, PyDictValues, values[0]);
    SAME(usize, IS_UNBOUND);
    WORD(TYPE_SHARED_KEYS, PyHeapTypeObject, ht_cached_keys);
    OFFSET(KEYS_ENTRIES, PyDictKeysObject, dk_nentries);
    /* Its kind follows, and the two together fix where the entries are. */
    OFFSET(KEYS_INDEX_BYTES, PyDictKeysObject, dk_log2_index_bytes);
    static_assert(offsetof(PyDictKeysObject, dk_kind) == offsetof(PyDictKeysObject, dk_log2_index_bytes) + 1, "PyDictKeysObject.dk_kind");
    static_assert(offsetof(PyDictUnicodeEntry, me_value) == sizeof(void *), "PyDictUnicodeEntry.me_value");
    OFFSET(KEYS_KIND, PyDictKeysObject, dk_kind);
    VALUE(i64, KEYS_INDICES, offsetof(PyDictKeysObject, dk_indices));
    static_assert(DICT_KEYS_GENERAL == 0 && sizeof(PyDictKeyEntry) == 3 * sizeof(void *) && offsetof(PyDictKeyEntry, me_hash) == 0 &&
                      offsetof(PyDictKeyEntry, me_value) == 2 * sizeof(void *), "PyDictKeyEntry");
    SAME(i64, INSTANCE_ANSWERS);
    SAME(i64, QUESTION_STRIDE);
    SAME(i64, IS_INSTANCE);
    SAME(i64, IS_NO_INSTANCE);
    WORD(TYPE_COMPARISON, PyTypeObject, tp_richcompare);
    OFFSET(TYPE_VERSION, PyTypeObject, tp_version_tag);
    OFFSET(DICT_KEYS, PyDictObject, ma_keys);
    /* The smallest table has eight indices of one byte. */
    VALUE(usize, SMALL_TABLE_VALUES, offsetof(PyDictKeysObject, dk_indices) + 8 + offsetof(PyDictUnicodeEntry, me_value));
    VALUE(usize, TABLE_ENTRY_SIZE, sizeof(PyDictUnicodeEntry));
    OFFSET(DICT_USED, PyDictObject, ma_used);
    OFFSET(DICT_SPLIT_VALUES, PyDictObject, ma_values);
    OFFSET(DICT_WATCHERS, PyDictObject, _ma_watcher_tag);
#ifdef MODULE_WATCHER_ID
    VALUE(i64, MODULE_WATCHER_MARK, 1 << MODULE_WATCHER_ID);
#else
    VALUE(i64, MODULE_WATCHER_MARK, 0);
#endif
    OFFSET(SET_USED, PySetObject, used);
    WORD(MODULE_DICT, PyModuleObject, md_dict);
    OFFSET(CELL_VALUE, PyCellObject, ob_ref);
    OFFSET(LIST_ITEMS, PyListObject, ob_item);
    OFFSET(LIST_CAPACITY, PyListObject, allocated);
    OFFSET(TUPLE_ITEMS, PyTupleObject, ob_item[0]);
    OFFSET(BYTES_ITEMS, PyBytesObject, ob_sval);
    OFFSET(BYTEARRAY_ITEMS, PyByteArrayObject, ob_start);
    OFFSET(ARRAY_ITEMS, Array, items);
    OFFSET(ARRAY_FORMAT, Array, format);
    OFFSET(VIEW_MANAGER, PyMemoryViewObject, mbuf);
    OFFSET(VIEW_FLAGS, PyMemoryViewObject, flags);
    OFFSET(VIEW_ITEMS, PyMemoryViewObject, view.buf);
    OFFSET(VIEW_IS_READ_ONLY, PyMemoryViewObject, view.readonly);
    OFFSET(VIEW_DIMENSIONS, PyMemoryViewObject, view.ndim);
    OFFSET(VIEW_FORMAT, PyMemoryViewObject, view.format);
    OFFSET(VIEW_LENGTH, PyMemoryViewObject, ob_array[0]);
    OFFSET(VIEW_STRIDE, PyMemoryViewObject, ob_array[1]);
    OFFSET(MANAGER_FLAGS, _PyManagedBufferObject, flags);
    VALUE(i64, VIEW_IS_UNUSABLE, _Py_MEMORYVIEW_RELEASED | _Py_MEMORYVIEW_PIL);
    VALUE(i64, MANAGER_IS_RELEASED, _Py_MANAGED_BUFFER_RELEASED);
    OFFSET(GENERATOR_STATE, PyGenObject, gi_frame_state);
    OFFSET(GENERATOR_FRAME, PyGenObject, gi_iframe);
    VALUE(i64, GENERATOR_SUSPENDED, FRAME_SUSPENDED);
    VALUE(i64, GENERATOR_EXECUTING, FRAME_EXECUTING);
    VALUE(i64, GENERATOR_CLEARED, FRAME_CLEARED);
    VALUE(u32, HAS_NO_OWN_HANDLER, RESUME_OPARG_DEPTH1_MASK);
    VALUE(u8, GENERATOR_CREATED, (uint8_t)FRAME_CREATED);
    OFFSET(STR_LENGTH, PyASCIIObject, length);
    OFFSET(FLOAT_VALUE, PyFloatObject, ob_fval);
    OFFSET(INT_TAG, PyLongObject, long_value.lv_tag);
    OFFSET(INT_DIGIT, PyLongObject, long_value.ob_digit[0]);
    static_assert(PyLong_SHIFT == 30 && NON_SIZE_BITS == 3 && SIGN_ZERO == 1 && SIGN_NEGATIVE == 2, "PyLongObject.long_value");
    VALUE(i64, INT_SIZE, sizeof(PyLongObject));
    VALUE(i64, SMALL_INTS_START, -_PY_NSMALLNEGINTS);
    VALUE(i64, SMALL_INTS_END, _PY_NSMALLPOSINTS);
    OFFSET(RANGE_ITERATOR_NEXT, _PyRangeIterObject, start);
    OFFSET(RANGE_ITERATOR_STEP, _PyRangeIterObject, step);
    OFFSET(RANGE_ITERATOR_LEFT, _PyRangeIterObject, len);
    OFFSET(ITERATOR_INDEX, _PyListIterObject, it_index);
    OFFSET(ITERATOR_SEQUENCE, _PyListIterObject, it_seq);
    static_assert(offsetof(_PyListIterObject, it_seq) == offsetof(_PyTupleIterObject, it_seq), "_PyTupleIterObject.it_seq");
    static_assert(offsetof(_PyListIterObject, it_index) == offsetof(_PyTupleIterObject, it_index), "_PyTupleIterObject.it_index");
    WORD(VIEW_DICT, _PyDictViewObject, dv_dict);
    WORD(DICT_ITERATOR_DICT, DictIterator, dict);
    WORD(DICT_ITERATOR_USED, DictIterator, used);
    WORD(DICT_ITERATOR_POSITION, DictIterator, position);
    WORD(DICT_ITERATOR_PAIR, DictIterator, pair);
    WORD(DICT_ITERATOR_LEFT, DictIterator, left);
    WORD(ENUMERATOR_COUNT, Enumerator, count);
    WORD(ENUMERATOR_ITERATOR, Enumerator, iterator);
    WORD(ENUMERATOR_PAIR, Enumerator, pair);
    WORD(ZIPPER_WIDTH, Zipper, width);
    WORD(ZIPPER_ITERATORS, Zipper, iterators);
    WORD(ZIPPER_ITEMS, Zipper, items);
    VALUE(i64, FREE_LIST_LIMIT, MAX_FREE_NUMBERS);
    WORD(FREE_LIST_FIRST, struct _Py_freelist, freelist);
    WORD(FREE_LIST_SIZE, struct _Py_freelist, size);
}

/* What `src/inspector.rs` reads besides. */
static void print_inspected(void) {
    WORD(INTERPRETER_THREADS, PyInterpreterState, threads.head);
    VALUE(usize, INTERPRETER_COLLECTING, offsetof(PyInterpreterState, gc.collecting));
    static_assert(sizeof(_Py_GlobalMonitors) == 16, "_Py_GlobalMonitors");
    WORD(THREAD_NEXT, PyThreadState, next);
    WORD(THREAD_INTERPRETER, PyThreadState, interp);
    WORD(THREAD_HANDLE, PyThreadState, thread_id);
    WORD(THREAD_NATIVE_ID, PyThreadState, native_thread_id);
    OFFSET(THREAD_TRACING, PyThreadState, tracing);
    OFFSET(THREAD_STATE, PyThreadState, state);
    VALUE(i32, THREAD_ATTACHED, _Py_THREAD_ATTACHED);

    OFFSET(FRAME_OWNER, Frame, owner);
    VALUE(u8, FIRST_ENTRY_OWNER, FRAME_OWNED_BY_INTERPRETER);
    SAME(usize, FRAME_MARK);
    SAME(u32, IS_ENTERED);
    Frame frame;
    memset(&frame, 0, sizeof frame);
    frame.visited = 1;
    if (*(uint32_t *)((char *)&frame + FRAME_MARK) != 0) puts("compile_error!(\"a frame has no padding for the mark\");");

    OFFSET(CODE_LINES, PyCodeObject, co_linetable);
    OFFSET(CODE_VERSION, PyCodeObject, co_version);
    OFFSET(CODE_START, PyCodeObject, _co_firsttraceable);
    OFFSET(STR_STATE, PyASCIIObject, state);
    VALUE(u32, STR_KIND_BITS, *(uint32_t *)&(PyASCIIObject){.state.kind = 7}.state);
    VALUE(u32, STR_IS_ASCII, *(uint32_t *)&(PyASCIIObject){.state.ascii = 1}.state);
    VALUE(usize, ASCII_CHARACTERS, sizeof(PyASCIIObject));
    VALUE(usize, COMPACT_CHARACTERS, sizeof(PyCompactUnicodeObject));
}

int main(void) {
    print_frames();
    print_inspected();
    print_code();
    print_objects();
    for (size_t index = 0; index < sizeof MIRRORED / sizeof *MIRRORED; index++) {
        printf("check_field!(%s, %zu, %zu);\n", MIRRORED[index].name, MIRRORED[index].offset, MIRRORED[index].bytes);
    }
    SAME_SIZE(Record);
    SAME_SIZE(Handler);
    VALUE(i32, CODE_CREATED, PY_CODE_EVENT_CREATE);
    VALUE(i32, DICT_ADDED, PyDict_EVENT_ADDED);
    VALUE(i32, DICT_MODIFIED, PyDict_EVENT_MODIFIED);
    VALUE(i32, FUNCTION_CREATED, PyFunction_EVENT_CREATE);
    VALUE(i32, FUNCTION_GETS_CODE, PyFunction_EVENT_MODIFY_CODE);
    printf("pub const SINCE_3_15: bool = %s;\n", SINCE_3_15 ? "true" : "false");
    printf("pub const TOTALS_REFERENCES: bool = %s;\n", TOTALS_REFERENCES ? "true" : "false");
    puts("#[allow(dead_code)]\npub mod opcode {");
    for (int opcode = 0; opcode < 256; opcode++) {
        const char *name = _PyOpcode_OpName[opcode];
        if (name != NULL) printf("pub const %s: u8 = %d;\n", name, opcode);
    }
#ifndef GET_YIELD_FROM_ITER
    /* No unspecialized code has this number. */
    VALUE(u8, GET_YIELD_FROM_ITER, ENTER_EXECUTOR);
#endif
    puts("}");
}
