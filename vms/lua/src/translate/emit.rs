//! Short idioms of IR that know nothing of profiles.

use super::translator::Translator;
use crate::schema::*;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{Op, Value};

impl Translator<'_, '_> {
    pub fn is_zero(&mut self, value: Value) -> Value {
        self.b.op_int(Op::Ieq, value, 0)
    }

    pub fn negate(&mut self, integer: Value) -> Value {
        let zero = self.b.int(0);
        self.b.op(Op::Isub, &[zero, integer])
    }

    pub fn is_positive(&mut self, integer: Value) -> Value {
        let zero = self.b.int(0);
        self.b.op(Op::Ilt, &[zero, integer])
    }

    pub fn lesser(&mut self, left: Value, right: Value) -> Value {
        let is_left = self.b.op(Op::Ilt, &[left, right]);
        self.b.select(is_left, left, right)
    }

    pub fn boolean(&mut self, condition: Value) -> Value {
        let [yes, no] = [TRUE, FALSE].map(|kind| self.b.singleton(kind));
        self.b.select(condition, yes, no)
    }

    /// The address of the value that lies `count` slots past `first`.
    pub fn slots_past(&mut self, first: Value, count: Value) -> Value {
        let bytes = self.b.op_int(Op::Imul, count, VALUE_SIZE);
        self.b.op(Op::Iadd, &[first, bytes])
    }

    pub fn global_state(&mut self) -> Value {
        self.b.load(self.state, at::GLOBAL)
    }

    pub fn require_non_null(&mut self, pointer: Value, otherwise: Otherwise) -> Value {
        let is_null = self.is_zero(pointer);
        let is_valid = self.b.not(is_null);
        self.b.require_for(pointer, is_valid, otherwise)
    }

    pub fn require_equal(&mut self, operands: [Value; 2], otherwise: Otherwise) {
        let are_equal = self.b.op(Op::Ieq, &operands);
        self.b.require(are_equal, otherwise);
    }

    pub fn require_zero(&mut self, value: Value, otherwise: Otherwise) {
        let is_zero = self.is_zero(value);
        self.b.require(is_zero, otherwise);
    }

    /// Merges `value` from the current path with what `then` computes at the label `other`.
    pub fn or_else(
        &mut self,
        value: Value,
        other: Label,
        then: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let done = self.b.label();
        self.b.goto(done, &[value]);
        self.b.bind(other);
        let value = then(self);
        self.b.join(done, value)
    }

    pub fn or_nil(&mut self, value: Value, missing: Label) -> Value {
        self.or_else(value, missing, |this| this.b.singleton(NIL))
    }
}
