//! The C functions that compiled code calls, with the memory that each may read and write.
//!
//! The optimizer trusts these declarations, and moves or reuses loads across a call by them. A routine
//! that is not `REENTRANT` must run no guest code.

use super::schema::*;
use jitd_agent::ir::Convention::{Cold, Compiled};
use jitd_agent::ir::Operand::Int;
use jitd_agent::ir::{AliasClass, Callee, Effects, Operand, Type};

const FRAME: AliasClass = AliasClass::FRAME;

pub const WORD: Callee = Callee::pure(Type::Int);
const REAL: Callee = Callee::pure(Type::Float);
/// Reference counts and the allocator's state are frame memory.
pub const COUNTS: Callee = WORD.reading(&[FRAME]).writing(&[FRAME]);
pub const ALLOCATES: Callee = COUNTS.with(Effects::ALLOCATE);
pub const READS_SEQUENCES: Callee = ALLOCATES.reading(&[FRAME, SHAPES, LISTS, ITEMS]);
pub const CHANGES_LIST: Callee = READS_SEQUENCES.writing(&[FRAME, LISTS, ITEMS]);
/// The number of a set's members is among the shapes.
pub const CHANGES_TABLE: Callee =
    ALLOCATES.reading(&[FRAME, SHAPES, DICT_VALUES]).writing(&[FRAME, SHAPES, DICT_VALUES]);
pub const READS_TABLE: Callee = WORD.reading(&[SHAPES]);
const READS_ATTRIBUTES: Callee = WORD.reading(&[SHAPES, ATTRIBUTES, DICT_VALUES]);
/// A call that may run guest code, and so may see the frames and change anything.
pub const REENTRANT: Callee = Callee::new(Type::Int);
pub const COMPILED_CODE: Callee = REENTRANT.by(Compiled);
/// The parameters of the general case of any opcode.
pub const OPERATION_PARAMS: &[Operand] = &[Int; 4];

jitd_agent::c_routines! {
    FINISH_CALL = jitd_finish_call(Int, Int, Int, Int): REENTRANT;
    FINISH_NATIVE = jitd_finish_native(Int, Int, Int): REENTRANT;
    CLEAR_ERROR = jitd_clear_error(): COUNTS.by(Cold);
    CATCH = jitd_catch(Int): REENTRANT;
    IS_FRESH_EXCEPTION = jitd_is_fresh_exception(Int): COUNTS;
    IS_LEAF = jitd_is_leaf(Int): WORD.by(Cold);
    RELEASE_REENTRANT = jitd_release(Int): REENTRANT;
    RELEASE_OR_DEFER = jitd_release_or_defer(Int): COUNTS.by(Cold);
    RETAIN = jitd_retain(Int): COUNTS.by(Cold);

    NEW_INT = jitd_new_int(Int): ALLOCATES.by(Cold);
    NEW_FLOAT = jitd_new_float(Int): ALLOCATES.by(Cold);
    NEW_TUPLE = jitd_new_tuple(Int): ALLOCATES;
    NEW_RANGE_ITERATOR = jitd_new_range_iterator(Int, Int, Int): ALLOCATES;
    NEW_STRUCT = jitd_new_struct(Int): ALLOCATES;
    NEW_INSTANCE = jitd_new_instance(Int): ALLOCATES;
    NEW_SUBTUPLE = jitd_new_subtuple(Int, Int): ALLOCATES;
    NEW_DICT = jitd_new_dict(Int, Int, Int, Int, Int): ALLOCATES;
    NEW_METHOD = jitd_new_method(): ALLOCATES;
    NEW_LIST = jitd_new_list(Int): ALLOCATES;
    CONVERT_SEQUENCE = jitd_convert_sequence(Int, Int): READS_SEQUENCES;
    JOIN_SEQUENCES = jitd_join_sequences(Int, Int): READS_SEQUENCES;
    REPEAT_SEQUENCE = jitd_repeat_sequence(Int, Int): READS_SEQUENCES;
    REPEAT_ITEM = jitd_repeat_item(Int, Int): ALLOCATES;
    NEW_FUNCTION = jitd_new_function(Int, Int, Int): ALLOCATES;
    NEW_GENERATOR = jitd_new_generator(Int, Int): ALLOCATES;
    BIND_GENERATOR = jitd_bind_generator(Int, Int, Int, Int, Int): COUNTS.reading(&[FRAME, SHAPES]);
    TRIM_COLLECTION = jitd_trim_collection(Int): CHANGES_LIST;
    ITERATE = jitd_iterate(Int): ALLOCATES.reading(&[FRAME, SHAPES]);
    GROW_LIST = jitd_grow_list(Int): WORD.reading(&[LISTS, ITEMS]).writing(&[LISTS, ITEMS]).by(Cold);

    WIDE_INT = jitd_wide_int(Int): WORD.by(Cold);
    JOIN_STRINGS = jitd_join_strings(Int, Int): ALLOCATES;
    APPEND_STRING = jitd_append_string(Int, Int): ALLOCATES;
    MAY_BE_REUSED = jitd_may_be_reused(Int): ALLOCATES.reading(&[FRAME, SHAPES]);
    CHARACTER_AT = jitd_character_at(Int, Int): ALLOCATES;
    CODE_POINT_AT = jitd_code_point_at(Int, Int): WORD;
    ARE_STRINGS_EQUAL = jitd_are_strings_equal(Int, Int): WORD;
    FORMAT_INT = jitd_format_int(Int): ALLOCATES;
    JOIN_PIECES = jitd_join_pieces(Int, Int): ALLOCATES;
    TRY_SLICE = jitd_try_slice(Int, Int, Int): READS_SEQUENCES;
    IS_TEXT_OPERAND = jitd_is_text_operand(Int): WORD.reading(&[LISTS, ITEMS]);
    COMPARE_STRINGS = jitd_compare_strings(Int, Int): WORD;
    TRY_HASH = jitd_try_hash(Int): READS_TABLE;
    DICT_PLACE = jitd_dict_place(Int, Int): READS_TABLE;
    HASH_FROM = jitd_hash_from(Int): WORD;
    SEARCH_BY_HASH = jitd_search_dict(Int, Int, Int): READS_TABLE;
    CONTAINS_BY_HASH = jitd_contains_by_hash(Int, Int, Int): READS_TABLE;
    IS_ITERATOR = jitd_is_iterator(Int): READS_TABLE;
    SEARCH_ELSEWHERE = jitd_dict_place(Int, Int): READS_TABLE.by(Cold);
    NEXT_POSITION = jitd_next_position(Int, Int): WORD.reading(&[SHAPES, DICT_VALUES]).by(Cold);
    ADD_ENTRY = jitd_add_entry(Int, Int, Int): CHANGES_TABLE;
    CONTAINS = jitd_try_contains(Int, Int): REENTRANT.writing(&[]).with(Effects::empty());
    OWN_ATTRIBUTE = jitd_own_attribute(Int, Int): READS_ATTRIBUTES;
    ATTRIBUTE_ELSEWHERE = jitd_own_attribute(Int, Int): READS_ATTRIBUTES.by(Cold);
    TRY_ATTRIBUTE = jitd_try_attribute(Int, Int): READS_ATTRIBUTES;
    TRY_STORE_ATTRIBUTE = jitd_try_store_attribute(Int, Int, Int, Int):
        WORD.reading(&[FRAME, SHAPES, ATTRIBUTES, DICT_VALUES]).writing(&[FRAME, ATTRIBUTES, DICT_VALUES]);
    IS_INSTANCE = jitd_is_instance(Int, Int): READS_TABLE;
    ANSWER_QUESTION = jitd_answer_question(Int, Int, Int, Int, Int, Int): READS_TABLE.by(Cold);

    COS = cos(Float): REAL;
    EXP = exp(Float): REAL;
    FLOAT_REMAINDER = fmod(Float, Float): REAL;
    POWER = pow(Float, Float): REAL;
    SIN = sin(Float): REAL;
}
