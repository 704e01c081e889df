//! Constants, operations, and what is known of a value.

use super::*;
use crate::terms::{self, JitdGuestValue, JitdOp};
use jitd_agent::GuestValue;
use jitd_agent::build::Definition;
use jitd_agent::ir::KindSet;

/// The word that the unit is entered with.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_argument(b: JitdBuilder) -> JitdValue {
    b.just("jitd_argument", |b| b.argument().into())
}

/// The word that it is entered with as its context.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_context(b: JitdBuilder) -> JitdValue {
    b.just("jitd_context", |b| b.context().into())
}

/// An integer constant. For an address, use jitd_address.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_int(b: JitdBuilder, number: i64) -> JitdValue {
    b.just("jitd_int", |b| b.int(number).into())
}

/// A float constant.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_float(b: JitdBuilder, number: f64) -> JitdValue {
    b.just("jitd_float", |b| b.float(number).into())
}

/// A condition that is known.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_bool(b: JitdBuilder, truth: bool) -> JitdValue {
    b.just("jitd_bool", |b| b.bool(truth).into())
}

/// A guest value that is known. An object of a moving kind is named by its handle; any other must outlive the code.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_constant(b: JitdBuilder, value: JitdGuestValue) -> JitdValue {
    b.request("jitd_constant", |b| {
        Ok(b.constant(GuestValue { kind: terms::kind(value.kind)?, payload: value.payload }).into())
    })
}

/// An integer constant whose number jitd_settle gives later.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unsettled(b: JitdBuilder) -> JitdValue {
    b.just("jitd_unsettled", |b| b.unsettled().into())
}

/// Gives such a constant its number.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_settle(b: JitdBuilder, unsettled: JitdValue, number: i64) {
    b.on("jitd_settle", unsettled, |b, value| b.settle(value, number));
}

/// Emits a JitdOp. A guest value whose kinds agree on a payload is unboxed as an operand.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_op(b: JitdBuilder, op: u32, operands: JitdValues) -> JitdValue {
    b.emit("jitd_op", |b| Ok(b.op(JitdOp::read(op)?, &operands.read(b)?)))
}

/// Emits a JitdOp whose right operand is a constant.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_op_int(b: JitdBuilder, op: u32, left: JitdValue, right: i64) -> JitdValue {
    b.emit("jitd_op_int", |b| Ok(b.op_int(JitdOp::read(op)?, left.read(b)?, right)))
}

/// The nearest single-precision float. Arithmetic whose results are rounded in this way has single precision.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_round_to_single(b: JitdBuilder, number: JitdValue) -> JitdValue {
    b.on("jitd_round_to_single", number, |b, number| b.round_to_single(number).into())
}

/// Division that rounds down, or its remainder. The host rules out a zero divisor and overflow.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_floor_divide(
    b: JitdBuilder,
    wants_remainder: bool,
    dividend: JitdValue,
    divisor: JitdValue,
) -> JitdValue {
    b.emit("jitd_floor_divide", |b| {
        Ok(b.floor_divide(wants_remainder, dividend.read(b)?, divisor.read(b)?))
    })
}

/// `yes` if the condition holds, or else `no`, without a branch. If their types differ, both are boxed.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_select(
    b: JitdBuilder,
    condition: JitdValue,
    yes: JitdValue,
    no: JitdValue,
) -> JitdValue {
    b.emit("jitd_select", |b| Ok(b.select(condition.read(b)?, yes.read(b)?, no.read(b)?)))
}

/// The guest value of a kind that has a payload.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_boxed(b: JitdBuilder, kind: u32, payload: JitdValue) -> JitdValue {
    b.emit("jitd_boxed", |b| Ok(b.boxed(terms::kind(kind)?, payload.read(b)?)))
}

/// The condition that an integer fits the payload of a guest value.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_fits_payload(b: JitdBuilder, number: JitdValue) -> JitdValue {
    b.on("jitd_fits_payload", number, |b, number| b.fits_payload(number).into())
}

/// The guest value of a kind that has none.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_singleton(b: JitdBuilder, kind: u32) -> JitdValue {
    b.emit("jitd_singleton", |b| Ok(b.singleton(terms::kind(kind)?)))
}

/// The payload of a guest value whose kinds agree on one. Anything else is returned as it is.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unboxed(b: JitdBuilder, value: JitdValue) -> JitdValue {
    b.on("jitd_unboxed", value, |b, value| b.unboxed(value).into())
}

/// The condition that a guest value has one of a set of kinds.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_is_kind(b: JitdBuilder, value: JitdValue, kinds: u32) -> JitdValue {
    b.on("jitd_is_kind", value, |b, value| b.is_kind(value, KindSet(kinds)).into())
}

/// The set of all kinds of the VM.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_any_kind(b: JitdBuilder) -> u32 {
    b.just("jitd_any_kind", |b| b.any_kind().0)
}

/// The set of kinds that a value may have.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_kinds(b: JitdBuilder, value: JitdValue) -> u32 {
    b.on("jitd_kinds", value, |b, value| b.kinds(value).0)
}

/// Whether it is an integer constant, and which.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_as_int(b: JitdBuilder, value: JitdValue, number: Option<&mut i64>) -> bool {
    b.on("jitd_as_int", value, |b, value| give(b.as_int(value), number))
}

/// Whether it is a float constant, and which.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_as_float(
    b: JitdBuilder,
    value: JitdValue,
    number: Option<&mut f64>,
) -> bool {
    b.on("jitd_as_float", value, |b, value| give(b.as_float(value), number))
}

/// Whether a condition is known, and which way.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_as_bool(
    b: JitdBuilder,
    condition: JitdValue,
    truth: Option<&mut bool>,
) -> bool {
    b.on("jitd_as_bool", condition, |b, value| give(b.as_bool(value), truth))
}

fn give<T>(known: Option<T>, out: Option<&mut T>) -> bool {
    known.map(|known| out.map(|out| *out = known)).is_some()
}

/// Whether it is a constant or an address, bare or boxed.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_is_constant(b: JitdBuilder, value: JitdValue) -> bool {
    b.on("jitd_is_constant", value, |b, value| b.is_constant(value))
}

/// The value as it was before any guard or branch told more about it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unrefined(b: JitdBuilder, value: JitdValue) -> JitdValue {
    b.on("jitd_unrefined", value, |b, value| b.unrefined(value).into())
}

/// How a value was made, and what its parts are. Take one that a later version adds for JITD_OTHER.
#[repr(C)]
pub enum JitdDefinition {
    JITD_OTHER,
    /// A symbol.
    JITD_ADDRESS,
    /// A kind and a value.
    JITD_BOXED,
    /// A value and a set of kinds.
    JITD_KIND_TEST,
    /// Three values.
    JITD_SELECT,
    /// Where paths met, or at the head of a loop.
    JITD_MERGE,
}

/// Returns a JitdDefinition. A part that is a value or a symbol is its `id`.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_definition(
    b: JitdBuilder,
    value: JitdValue,
    parts: Option<&mut [u32; 3]>,
) -> u32 {
    b.on("jitd_definition", value, |b, value| {
        let number = |value| JitdValue::from(value).id;
        let (how, found) = match b.definition(value) {
            Definition::Address(symbol) => {
                (JitdDefinition::JITD_ADDRESS, [symbols::JitdSymbol::from(symbol).id, 0, 0])
            }
            Definition::Boxed(kind, payload) => {
                (JitdDefinition::JITD_BOXED, [kind.0.into(), number(payload), 0])
            }
            Definition::KindTest(tested, kinds) => {
                (JitdDefinition::JITD_KIND_TEST, [number(tested), kinds.0, 0])
            }
            Definition::Select(condition, yes, no) => {
                (JitdDefinition::JITD_SELECT, [condition, yes, no].map(number))
            }
            Definition::Merge => (JitdDefinition::JITD_MERGE, [0; 3]),
            _ => (JitdDefinition::JITD_OTHER, [0; 3]),
        };
        give(Some(found), parts);
        how as u32
    })
}

/// Keeps a word about a value, such as its exact class, while a slot has it and all paths agree.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_learn(b: JitdBuilder, value: JitdValue, fact: u64) {
    b.on("jitd_learn", value, |b, value| b.learn(value, fact));
}

/// Whether jitd_learn has a word about the value, and which.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_fact(b: JitdBuilder, value: JitdValue, fact: Option<&mut u64>) -> bool {
    b.on("jitd_fact", value, |b, value| give(b.fact(value), fact))
}

/// For the start of a loop, or a call, after which some facts may no longer hold. NULL keeps none.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_keep_facts(
    b: JitdBuilder,
    still_holds: Option<extern "C" fn(fact: u64) -> bool>,
) {
    b.just("jitd_keep_facts", |b| b.keep_facts(|fact| still_holds.is_some_and(|test| test(fact))));
}

/// Has the unit keep a tally: an integer that costs no store, and that exits report. Call it first.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_start_tally(b: JitdBuilder) {
    b.just("jitd_start_tally", Builder::start_tally);
}

/// The tally's current value.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_tally(b: JitdBuilder) -> JitdValue {
    b.just("jitd_tally", |b| b.tally().into())
}

/// Unlike a slot, it can be set before the instruction's guards.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_set_tally(b: JitdBuilder, value: JitdValue) {
    b.on("jitd_set_tally", value, Builder::set_tally);
}
