//! Strings: their lengths, the ones that every state has, and concatenation.

use super::pacing::Allocation;
use super::translator::Translator;
use crate::bytecode::Instruction;
use crate::profile::Seen;
use crate::runtime::CONCATENATE;
use crate::schema::*;
use jitd_agent::ir::{Access, Op, Reason, Value};

impl Translator<'_, '_> {
    /// An entry of one of the state's arrays of strings that are never collected.
    pub fn fixed_string(&mut self, array: Access, index: Value) -> Value {
        let global = self.global_state();
        let offset = self.b.op_int(Op::Imul, index, size_of::<usize>() as i64);
        let place = self.b.op(Op::Iadd, &[global, offset]);
        let string = self.b.load(place, array);
        self.b.boxed(STRING, string)
    }

    pub fn string_length(&mut self, string: Value) -> Value {
        let is_short = self.b.is_kind(string, STRING);
        let [short, long] = [at::SHORT_LENGTH, at::LONG_LENGTH].map(|it| self.b.load(string, it));
        self.b.select(is_short, short, long)
    }

    /// Boxes the string that a leaf routine has returned, and guards that the routine did not fail.
    pub fn new_string(&mut self, address: Value) -> Value {
        let otherwise = self.b.otherwise(Reason::Override);
        let address = self.require_non_null(address, otherwise);
        let short_length = self.b.load(address, at::SHORT_LENGTH);
        let is_long = self.b.op_int(Op::Ieq, short_length, u8::MAX.into());
        let [long, short] = [LONG_STRING, STRING].map(|kind| self.b.boxed(kind, address));
        self.b.select(is_long, long, short)
    }

    pub fn concatenate(&mut self, i: Instruction) {
        if self.saw(Seen::HANDLER) {
            return self.general_case(i);
        }
        let (operands, count) = (self.get_slots(i.ra(), i.ra() + i.b()), self.b.int(i.b().into()));
        let first = self.pass_in_slots(i.ra(), &operands);
        let address = self.b.call_routine(&CONCATENATE, &[self.state, first, count]);
        let string = self.new_string(address);
        self.b.set(i.ra(), string);
        self.b.resume_at(i.next());
        self.collect_if_due(Allocation::Real);
        self.continue_at(i.next());
    }
}
