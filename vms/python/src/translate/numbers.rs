//! Ints and floats without their boxes.
//!
//! The result of arithmetic is a virtual object with the number as a field. It is boxed only where it
//! escapes, and then once, so that `is` keeps its meaning. An unboxed int lies within ±[`INT_LIMIT`], so
//! that a sum cannot wrap. A larger result fails a guard.

use super::host_ops::{self, COMPACT_TAGS, REBOX_FLOAT, REBOX_INT, WIDE_INT};
use super::prelude::*;

pub const INT_LIMIT: i64 = 1 << 62;
/// Up to here, a float has each int exactly.
const EXACT_LIMIT: i64 = 1 << 53;

pub const NUMBERS: &[TypeTag] = &[TypeTag::Int, TypeTag::Bool, TypeTag::Float];

pub fn is_int(ty: TypeTag) -> bool {
    matches!(ty, TypeTag::Int | TypeTag::Bool)
}

pub fn is_number(ty: TypeTag) -> bool {
    NUMBERS.contains(&ty)
}

impl Translator<'_, '_> {
    pub fn new_int(&mut self, number: Value) -> Value {
        let constant = self.b.is_constant(number).then(|| self.b.unboxed(number));
        if let Some(number) = constant.and_then(|it| self.b.as_int(it)) {
            self.symbols.declare_int(self.b, number);
        }
        let origin = self.b.int(0);
        self.new_object(Layout::Int, &[number, origin])
    }

    pub fn complete_with_int(&mut self, number: Value) {
        let result = self.new_int(number);
        self.complete(&[result]);
    }

    pub fn complete_with_float(&mut self, number: Value) {
        let origin = self.b.int(0);
        let result = self.new_object(Layout::Float, &[number, origin]);
        self.complete(&[result]);
    }

    /// Unboxes a value that is known to be an int or a bool.
    pub fn int_of(&mut self, value: Value) -> Value {
        if let Some((_, fields)) = self.parts_of(value) {
            return self.b.unboxed(fields[0]);
        } else if let Some(&condition) = self.truths.get(&value) {
            let (one, zero) = (self.b.int(1), self.b.int(0));
            return self.b.select(condition, one, zero);
        } else if self.site().saw(Seen::WIDE) {
            let number = self.host_op(&WIDE_INT, &[value]);
            self.require_in_range(number);
            return number;
        }
        let tag = self.b.load(value, at::INT_TAG);
        self.require_op(tag, Op::Ult, COMPACT_TAGS, Reason::Range);
        let (digit, sign) = (self.b.load(value, at::DIGIT), host_ops::sign_of(self.b, tag));
        self.b.op(Op::Imul, &[digit, sign])
    }

    /// Unboxes a number of that type as a float.
    pub fn float_of(&mut self, value: Value, ty: TypeTag) -> Value {
        if is_int(ty) {
            let int = self.int_of(value);
            return self.b.op(Op::IntToFloat, &[int]);
        } else if let Some((_, fields)) = self.parts_of(value) {
            return self.b.unboxed(fields[0]);
        }
        self.b.load_float(value, at::FLOAT_BITS)
    }

    /// Converts an int to a float, behind a guard that this is exact.
    pub fn exact_float(&mut self, int: Value) -> Value {
        self.require_within(int, EXACT_LIMIT);
        self.b.op(Op::IntToFloat, &[int])
    }

    /// Guards that a number, which has not wrapped, may stay unboxed.
    pub fn require_in_range(&mut self, number: Value) {
        let raised = self.b.op_int(Op::Iadd, number, INT_LIMIT);
        self.require_op(0, Op::Ile, raised, Reason::Range);
    }

    pub fn require_within(&mut self, number: Value, limit: i64) {
        let raised = self.b.op_int(Op::Iadd, number, limit);
        self.require_op(raised, Op::Ult, 2 * limit, Reason::Range);
    }

    /// Completes an instruction that stores `value` over the object `old`. If `value` is a new number and
    /// nothing else refers to `old`, that box is reused, which makes `self.x += 1.0` free of allocation.
    pub fn replace(&mut self, address: Value, access: Access, old: Value, value: Value) {
        let old = self.object_at(old);
        let fresh =
            self.fresh_number(value).filter(|&(ty, _)| self.site().only_replaced() == Some(ty));
        let fresh = fresh.filter(|_| self.b.may_speculate(Reason::Type));
        if let Some((ty, _)) = fresh {
            self.require_type(old, ty, Otherwise::Exit(Reason::Type));
        }
        self.pop_operands();
        let new = match fresh.filter(|_| !self.b.is_held(value)) {
            Some((ty, word)) => {
                self.protect_from(ty.class());
                let rebox = if ty == TypeTag::Int { REBOX_INT } else { REBOX_FLOAT };
                self.host_op(&rebox, &[old, word])
            }
            None => {
                self.b.own(old);
                self.b.give(value)
            }
        };
        self.b.store(address, access, new);
        self.complete(&[]);
    }

    /// The type and the bits of a virtual number that has been computed, and is no constant.
    fn fresh_number(&mut self, value: Value) -> Option<(TypeTag, Value)> {
        let (layout, fields) =
            self.parts_of(value).filter(|(it, _)| matches!(**it, Layout::Int | Layout::Float))?;
        let [number, origin] = [fields[0], fields[1]].map(|field| self.b.unboxed(field));
        match *layout {
            _ if self.b.as_int(origin) != Some(0) || self.b.is_constant(number) => None,
            Layout::Int => Some((TypeTag::Int, number)),
            _ => Some((TypeTag::Float, self.b.op(Op::BitsOf, &[number]))),
        }
    }
}
