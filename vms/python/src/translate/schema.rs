//! Python's values and memory, described to the compiler.
//!
//! Every slot holds an [`OBJECT`]. A number that needs no box is a virtual object, with the number
//! for a field, so that it is made at most once and `is` keeps its meaning.

use crate::abi;
use jitd_agent::ir::*;

jitd_agent::kinds! {
    KINDS:
    INT "int" Int 0,
    FLOAT "float" Float 1,
    /// Or one of the stack's odd words: NULL, or a tagged integer.
    OBJECT "object" Pointer 2,
}

jitd_agent::alias_classes! {
    CLASSES:
    CONSTANT "constant" Immutable,
    /// What only a loud call changes: an object's class, where it keeps attributes, and the like.
    SHAPES "shapes" Mutable,
    /// Keyed by offset.
    ATTRIBUTES "attributes" Mutable,
    ITEMS "items" Mutable,
    /// The length of a list, and where its items are.
    LISTS "lists" Mutable,
    DICT_VALUES "dict_values" Mutable,
    /// The numbers in bytes, bytearrays and arrays.
    PACKED "packed" Mutable,
    CELLS "cells" Mutable,
    ITERATORS "iterators" Mutable,
    /// Those of an observed frame.
    LOCALS "locals" Mutable,
}

pub fn schema() -> Schema {
    Schema::new(Encoding::Pair, KINDS, CLASSES)
}

/// A word of a frame or a thread, or anything else that an exit need not undo.
pub const fn private(offset: usize) -> Access {
    Access::new(AliasClass::FRAME, Width::U64, offset)
}

/// The fields that compiled code reads and writes.
pub mod at {
    use super::*;
    const FRAME: AliasClass = AliasClass::FRAME;
    const START: usize = 0;

    jitd_agent::fields! {
        COUNT: FRAME U32 START;
        FLAGS: CONSTANT U16 abi::OBJECT_FLAGS;
        CLASS: SHAPES U64 abi::OBJECT_TYPE;
        /// For a comparison with a class that no object can take on or lose.
        FINAL_CLASS: CONSTANT U64 abi::OBJECT_TYPE;
        MANAGED_DICT: SHAPES U64 abi::OBJECT_MANAGED_DICT as usize;
        VALUES_VALID: SHAPES U8 abi::VALUES_VALID;
        VALUES_CAPACITY: CONSTANT U8 abi::VALUES_CAPACITY;
        VALUES_SIZE: FRAME U8 abi::VALUES_SIZE;
        INSERTION_ORDER: FRAME U8 abi::VALUES_ITEMS;
        KEY_COUNT: SHAPES U64 abi::KEYS_ENTRIES;

        INT_TAG: CONSTANT U64 abi::INT_TAG;
        DIGIT: CONSTANT U32 abi::INT_DIGIT;
        FLOAT_BITS: CONSTANT U64 abi::FLOAT_VALUE;
        STR_LENGTH: CONSTANT U64 abi::STR_LENGTH;
        TUPLE_LENGTH: CONSTANT U64 abi::OBJECT_SIZE;
        TUPLE_ITEM: CONSTANT U64 abi::TUPLE_ITEMS;
        LIST_LENGTH: LISTS U64 abi::OBJECT_SIZE;
        LIST_CAPACITY: LISTS U64 abi::LIST_CAPACITY;
        LIST_ITEMS: LISTS U64 abi::LIST_ITEMS;
        ITEM: ITEMS U64 START;
        PACKED_LENGTH: SHAPES U64 abi::OBJECT_SIZE;
        BYTEARRAY_ITEMS: SHAPES U64 abi::BYTEARRAY_ITEMS;
        ARRAY_ITEMS: SHAPES U64 abi::ARRAY_ITEMS;
        ARRAY_FORMAT: CONSTANT U64 abi::ARRAY_FORMAT;
        GENERATOR_STATE: SHAPES U8 abi::GENERATOR_STATE;
        DICT_KEYS: SHAPES U64 abi::DICT_KEYS;
        DICT_LENGTH: SHAPES U64 abi::DICT_USED;
        SET_LENGTH: SHAPES U64 abi::SET_USED;
        DICT_WATCHERS: SHAPES U8 abi::DICT_WATCHERS;
        DICT_SPLIT_VALUES: SHAPES U64 abi::DICT_SPLIT_VALUES;
        DICT_VALUE: DICT_VALUES U64 START;
        CELL_VALUE: CELLS U64 abi::CELL_VALUE;

        RANGE_NEXT: ITERATORS U64 abi::RANGE_ITERATOR_NEXT;
        RANGE_STEP: ITERATORS U64 abi::RANGE_ITERATOR_STEP;
        RANGE_LEFT: ITERATORS U64 abi::RANGE_ITERATOR_LEFT;
        ITERATOR_INDEX: ITERATORS U64 abi::ITERATOR_INDEX;
        ITERATOR_SEQUENCE: ITERATORS U64 abi::ITERATOR_SEQUENCE;

        FUNCTION_CODE: SHAPES U64 abi::FUNCTION_CODE;
        FUNCTION_GLOBALS: CONSTANT U64 abi::FUNCTION_GLOBALS;
        FUNCTION_BUILTINS: CONSTANT U64 abi::FUNCTION_BUILTINS;
        FUNCTION_CLOSURE: CONSTANT U64 abi::FUNCTION_CLOSURE;
        PATCHABLE_CLOSURE: SHAPES U64 abi::FUNCTION_CLOSURE;
        FUNCTION_VECTORCALL: SHAPES U64 abi::FUNCTION_VECTORCALL;
        FUNCTION_VERSION: SHAPES U32 abi::FUNCTION_VERSION;
        METHOD_FUNCTION: CONSTANT U64 abi::METHOD_FUNCTION;
        METHOD_SELF: CONSTANT U64 abi::METHOD_SELF;

        RECURSION_LEFT: FRAME U32 abi::THREAD_RECURSION;
    }
}
