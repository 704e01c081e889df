//! Python's values and memory, described to the compiler.
//!
//! Every slot holds an [`OBJECT`]. The other two kinds are only for the fields of virtual numbers.

use crate::abi;
use jitd_agent::ir::*;

jitd_agent::kinds! {
    KINDS:
    INT "int" Int 0,
    FLOAT "float" Float 1,
    /// An object, or one of the stack's odd words: NULL, or a tagged integer.
    OBJECT "object" Pointer 2,
}

jitd_agent::alias_classes! {
    CLASSES:
    CONSTANT "constant" Immutable,
    /// What only a reentrant call changes: an object's class, where it keeps attributes, and the like.
    SHAPES "shapes" Mutable,
    /// Keyed by offset.
    ATTRIBUTES "attributes" Mutable,
    ITEMS "items" Mutable,
    /// The length of a list, and where its items are.
    LISTS "lists" Mutable,
    DICT_VALUES "dict_values" Mutable,
    /// The numbers in bytes, bytearrays, arrays and memoryviews.
    PACKED "packed" Mutable,
    /// Where a memoryview's numbers are. Another process may write those, so no access to one may stand for another.
    /// Loading their address anew for each sees to that.
    SHARED_MEMORY "shared_memory" Volatile,
    CELLS "cells" Mutable,
    ITERATORS "iterators" Mutable,
    /// The locals of code that needs a real frame.
    LOCALS "locals" Mutable,
}

pub fn schema() -> Schema {
    Schema::new(Encoding::Pair, KINDS, CLASSES)
}

/// A word of a frame or a thread, or anything else that an exit need not undo.
pub const fn private(offset: usize) -> Access {
    Access::new(AliasClass::FRAME, Width::U64, offset)
}

/// Declares fields by their offsets in `abi`, and fails the build if C gives one another width.
macro_rules! checked_fields {
    ($($(#[$doc:meta])* $name:ident: $class:ident $width:ident $field:ident;)*) => {
        jitd_agent::fields! { $($(#[$doc])* $name: $class $width abi::$field;)* }
        $(const _: () = assert!(1 << Width::$width as usize == abi::$field::BYTES, concat!(stringify!($field), " has another size in C"));)*
    };
}

/// The fields that compiled code reads and writes.
pub mod at {
    use super::*;
    const FRAME: AliasClass = AliasClass::FRAME;

    pub const ITEM: Access = Access::new(ITEMS, Width::U64, 0);
    pub const DICT_VALUE: Access = Access::new(DICT_VALUES, Width::U64, 0);
    pub const MANAGED_DICT: Access =
        Access::new(SHAPES, Width::U64, abi::OBJECT_MANAGED_DICT as usize);
    /// The bytes that follow the inline values.
    pub const INSERTION_ORDER: Access = Access::new(FRAME, Width::U8, abi::VALUES_ITEMS);
    /// The low byte of the field has a bit for each watcher.
    pub const DICT_WATCHERS: Access = Access::new(SHAPES, Width::U8, abi::DICT_WATCHERS);

    /// The size of a table's index, and then its kind.
    pub const TABLE_CLASS: Access = Access::new(SHAPES, Width::U16, abi::KEYS_INDEX_BYTES);
    pub const TABLE_KEY: Access = Access::new(SHAPES, Width::U64, 0);
    pub const FORMAT_CHARACTER: Access = Access::new(SHAPES, Width::U8, 0);
    pub const INSTANCE_ANSWER: Access = Access::new(SHAPES, Width::U64, 0);
    pub const FUNCTION_WATCHERS: Access = Access::new(SHAPES, Width::U8, 0);

    checked_fields! {
        COUNT: FRAME U32 OBJECT_COUNT;
        FLAGS: CONSTANT U16 OBJECT_FLAGS;
        CLASS: SHAPES U64 OBJECT_TYPE;
        /// The class as a constant, which is sound in a comparison with one that no object can take on or lose.
        FINAL_CLASS: CONSTANT U64 OBJECT_TYPE;
        VALUES_VALID: SHAPES U8 VALUES_VALID;
        VALUES_CAPACITY: CONSTANT U8 VALUES_CAPACITY;
        VALUES_SIZE: FRAME U8 VALUES_SIZE;
        CLASS_VERSION: SHAPES U32 TYPE_VERSION;
        CLASS_COMPARISON: SHAPES U64 TYPE_COMPARISON;
        INDEX_BYTES: SHAPES U8 KEYS_INDEX_BYTES;
        TABLE_KIND: SHAPES U8 KEYS_KIND;
        KEY_COUNT: SHAPES U64 KEYS_ENTRIES;

        INT_TAG: CONSTANT U64 INT_TAG;
        DIGIT: CONSTANT U32 INT_DIGIT;
        FLOAT_BITS: CONSTANT U64 FLOAT_VALUE;
        STR_LENGTH: CONSTANT U64 STR_LENGTH;
        TUPLE_LENGTH: CONSTANT U64 OBJECT_SIZE;
        TUPLE_ITEM: CONSTANT U64 TUPLE_ITEMS;
        LIST_LENGTH: LISTS U64 OBJECT_SIZE;
        LIST_CAPACITY: LISTS U64 LIST_CAPACITY;
        LIST_ITEMS: LISTS U64 LIST_ITEMS;
        PACKED_LENGTH: SHAPES U64 OBJECT_SIZE;
        BYTEARRAY_ITEMS: SHAPES U64 BYTEARRAY_ITEMS;
        ARRAY_ITEMS: SHAPES U64 ARRAY_ITEMS;
        ARRAY_FORMAT: CONSTANT U64 ARRAY_FORMAT;
        VIEW_MANAGER: SHAPES U64 VIEW_MANAGER;
        VIEW_FLAGS: SHAPES U32 VIEW_FLAGS;
        VIEW_ITEMS: SHARED_MEMORY U64 VIEW_ITEMS;
        VIEW_IS_READ_ONLY: SHAPES U32 VIEW_IS_READ_ONLY;
        VIEW_DIMENSIONS: SHAPES U32 VIEW_DIMENSIONS;
        VIEW_FORMAT: SHAPES U64 VIEW_FORMAT;
        VIEW_LENGTH: SHAPES U64 VIEW_LENGTH;
        VIEW_STRIDE: SHAPES U64 VIEW_STRIDE;
        MANAGER_FLAGS: SHAPES U32 MANAGER_FLAGS;
        GENERATOR_STATE: SHAPES U8 GENERATOR_STATE;
        DICT_KEYS: SHAPES U64 DICT_KEYS;
        DICT_LENGTH: SHAPES U64 DICT_USED;
        SET_LENGTH: SHAPES U64 SET_USED;
        DICT_SPLIT_VALUES: SHAPES U64 DICT_SPLIT_VALUES;
        CELL_VALUE: CELLS U64 CELL_VALUE;

        RANGE_NEXT: ITERATORS U64 RANGE_ITERATOR_NEXT;
        RANGE_STEP: ITERATORS U64 RANGE_ITERATOR_STEP;
        RANGE_LEFT: ITERATORS U64 RANGE_ITERATOR_LEFT;
        VIEW_DICT: CONSTANT U64 VIEW_DICT;

        FUNCTION_CODE: SHAPES U64 FUNCTION_CODE;
        FUNCTION_KEYWORD_DEFAULTS: SHAPES U64 FUNCTION_KEYWORD_DEFAULTS;
        FUNCTION_GLOBALS: CONSTANT U64 FUNCTION_GLOBALS;
        FUNCTION_BUILTINS: CONSTANT U64 FUNCTION_BUILTINS;
        FUNCTION_CLOSURE: CONSTANT U64 FUNCTION_CLOSURE;
        PATCHABLE_CLOSURE: SHAPES U64 FUNCTION_CLOSURE;
        FUNCTION_VECTORCALL: SHAPES U64 FUNCTION_VECTORCALL;
        FUNCTION_VERSION: SHAPES U32 FUNCTION_VERSION;
        METHOD_FUNCTION: CONSTANT U64 METHOD_FUNCTION;
        METHOD_SELF: CONSTANT U64 METHOD_SELF;
        PARTIAL_FUNCTION: SHAPES U64 PARTIAL_FUNCTION;
        PARTIAL_ARGS: SHAPES U64 PARTIAL_ARGS;
        PARTIAL_KEYWORDS: SHAPES U64 PARTIAL_KEYWORDS;
        PARTIAL_PLACEHOLDERS: SHAPES U64 PARTIAL_PLACEHOLDERS;
        NATIVE_DEFINITION: CONSTANT U64 NATIVE_DEFINITION;
        NATIVE_SELF: CONSTANT U64 NATIVE_SELF;
        NATIVE_CLASS: CONSTANT U64 NATIVE_CLASS;
        DESCRIPTOR_DEFINITION: CONSTANT U64 DESCRIPTOR_DEFINITION;
        DESCRIPTOR_CLASS: CONSTANT U64 DESCRIPTOR_CLASS;
        DEFINITION_FUNCTION: SHAPES U64 DEFINITION_FUNCTION;
        DEFINITION_FLAGS: SHAPES U32 DEFINITION_FLAGS;

        RECURSION_LEFT: FRAME U32 THREAD_RECURSION;
        ORIGIN_DEPTH: SHAPES U32 THREAD_ORIGIN_DEPTH;
        FREE_LIST_FIRST: FRAME U64 FREE_LIST_FIRST;
        FREE_LIST_SIZE: FRAME U64 FREE_LIST_SIZE;
    }
}
