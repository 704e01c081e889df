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
const READS_SEQUENCES: Callee = ALLOCATES.reading(&[FRAME, SHAPES, LISTS, ITEMS]);
/// A call that may run guest code, and so may see the frames and change anything.
pub const REENTRANT: Callee = Callee::new(Type::Int);
pub const COMPILED_CODE: Callee = REENTRANT.by(Compiled);
/// The parameters of the general case of any opcode.
pub const OPERATION_PARAMS: &[Operand] = &[Int; 4];

jitd_agent::c_routines! {
    FINISH_CALL = jitd_finish_call(Int, Int, Int, Int): REENTRANT;
    CATCH = jitd_catch(Int): REENTRANT;
    RELEASE_REENTRANT = jitd_release(Int): REENTRANT;
    RELEASE_OR_DEFER = jitd_release_or_defer(Int): COUNTS.by(Cold);
    RETAIN = jitd_retain(Int): COUNTS.by(Cold);

    NEW_INT = jitd_new_int(Int): ALLOCATES.by(Cold);
    NEW_FLOAT = jitd_new_float(Int): ALLOCATES.by(Cold);
    NEW_TUPLE = jitd_new_tuple(Int): ALLOCATES;
    NEW_RANGE_ITERATOR = jitd_new_range_iterator(Int, Int, Int): ALLOCATES;
    NEW_ITERATOR = jitd_new_iterator(Int): ALLOCATES;
    NEW_INSTANCE = jitd_new_instance(Int): ALLOCATES;
    NEW_DICT = jitd_new_dict(Int, Int, Int, Int, Int): ALLOCATES;
    NEW_METHOD = jitd_new_method(): ALLOCATES;
    NEW_LIST = jitd_new_list(Int): ALLOCATES;
    NEW_CELL = jitd_new_cell(Int): ALLOCATES;
    NEW_FUNCTION = jitd_new_function(Int, Int): ALLOCATES.reading(&[SHAPES, DICT_VALUES]);
    NEW_GENERATOR = jitd_new_generator(Int, Int): ALLOCATES.reading(&[SHAPES]);
    ITERATE = jitd_iterate(Int): ALLOCATES.reading(&[FRAME, SHAPES]);
    NEW_VIEW = jitd_try_method(Int, Int): ALLOCATES;
    POP_ITEM = jitd_try_method(Int, Int): READS_SEQUENCES.writing(&[FRAME, LISTS, ITEMS]);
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
    TRY_TEXT_METHOD = jitd_try_text_method(Int, Int, Int, Int, Int): READS_SEQUENCES;
    DICT_PLACE = jitd_dict_place(Int, Int): WORD.reading(&[SHAPES]);
    ADD_ENTRY = jitd_add_entry(Int, Int, Int):
        ALLOCATES.reading(&[FRAME, SHAPES, DICT_VALUES]).writing(&[FRAME, SHAPES, DICT_VALUES]);
    CONTAINS = jitd_try_contains(Int, Int): REENTRANT.writing(&[]).with(Effects::empty());
    OWN_ATTRIBUTE = jitd_own_attribute(Int, Int): WORD.reading(&[SHAPES, ATTRIBUTES, DICT_VALUES]);
    TRY_ATTRIBUTE = jitd_try_attribute(Int, Int): WORD.reading(&[SHAPES, ATTRIBUTES, DICT_VALUES]);
    TRY_STORE_ATTRIBUTE = jitd_try_store_attribute(Int, Int, Int):
        WORD.reading(&[FRAME, SHAPES, ATTRIBUTES, DICT_VALUES]).writing(&[FRAME, ATTRIBUTES, DICT_VALUES]);
    IS_INSTANCE = jitd_is_instance(Int, Int): WORD.reading(&[SHAPES]);

    COS = cos(Float): REAL;
    EXP = exp(Float): REAL;
    FLOAT_REMAINDER = fmod(Float, Float): REAL;
    POWER = pow(Float, Float): REAL;
    SIN = sin(Float): REAL;
}
