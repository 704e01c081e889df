//! Ints and floats without their boxes. An int is in registers only while it has at most 63 bits.

use super::host_ops::{self, COMPACT_TAGS, REBOX_FLOAT, REBOX_INT, WIDE_INT};
use super::schema::at;
use super::translator::Translator;
use crate::cpython::{Layout, TypeTag};
use crate::jit::Seen;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Access, Op, Reason, Value};

pub const INT_LIMIT: i64 = 1 << 62;
/// Up to here, a float has each int exactly.
pub const EXACT_LIMIT: i64 = 1 << 53;

pub fn is_int(ty: TypeTag) -> bool {
    matches!(ty, TypeTag::Int | TypeTag::Bool)
}

pub fn is_number(ty: TypeTag) -> bool {
    is_int(ty) || ty == TypeTag::Float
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

    /// For a value that is known to be an int or a bool.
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
        let is_compact = self.b.op_int(Op::Ult, tag, COMPACT_TAGS);
        self.require(is_compact, Reason::Range);
        let (digit, sign) = (self.b.load(value, at::DIGIT), host_ops::sign_of(self.b, tag));
        self.b.op(Op::Imul, &[digit, sign])
    }

    /// For a number of that sort.
    pub fn float_of(&mut self, value: Value, ty: TypeTag) -> Value {
        if is_int(ty) {
            let int = self.int_of(value);
            return self.b.op(Op::IntToFloat, &[int]);
        } else if let Some((_, fields)) = self.parts_of(value) {
            return self.b.unboxed(fields[0]);
        }
        self.b.load_float(value, at::FLOAT_BITS)
    }

    /// For a number that has not wrapped.
    pub fn require_in_range(&mut self, number: Value) {
        let (zero, raised) = (self.b.int(0), self.b.op_int(Op::Iadd, number, INT_LIMIT));
        let fits = self.b.op(Op::Ile, &[zero, raised]);
        self.require(fits, Reason::Range);
    }

    pub fn require_within(&mut self, number: Value, limit: i64) {
        let raised = self.b.op_int(Op::Iadd, number, limit);
        let fits = self.b.op_int(Op::Ult, raised, 2 * limit);
        self.require(fits, Reason::Range);
    }

    /// Completes an instruction that stores `value` in the place of the object at `old`. A number that
    /// nothing else has goes into the old one's box, if that has no other use either.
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

    /// The sort and the bits of a virtual number that has been computed.
    fn fresh_number(&mut self, value: Value) -> Option<(TypeTag, Value)> {
        let (layout, fields) =
            self.parts_of(value).filter(|(it, _)| matches!(**it, Layout::Int | Layout::Float))?;
        let [number, origin] = [fields[0], fields[1]].map(|field| self.b.unboxed(field));
        (self.b.as_int(origin) == Some(0) && !self.b.is_constant(number)).then_some(())?;
        Some(match *layout {
            Layout::Int => (TypeTag::Int, number),
            _ => (TypeTag::Float, self.b.op(Op::BitsOf, &[number])),
        })
    }
}
