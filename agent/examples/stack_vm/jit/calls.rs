//! Inlines the one function that a call has seen.

use super::{Jit, describe::FUNCTION};
use crate::interpreter::Machine;
use jitd_agent::ir::{Op, Reason, Slot};
use jitd_agent::{Inlining, Request};

impl Jit {
    pub(super) fn call(&self, machine: &Machine, b: &mut Request, callee: Slot) {
        let pays = |&it: &usize| b.should_inline(&self.functions[it].0) == Inlining::Inline;
        let Some(function) = b.profile().targets.only().filter(pays) else {
            return b.fall_back();
        };
        // Both guards fold away when the callee is a constant global.
        let (value, otherwise) = (b.get(callee), b.otherwise(Reason::Target));
        let value = b.require_kind(value, FUNCTION, otherwise);
        let is_usual = b.op_int(Op::Ieq, value, function as i64);
        b.require(is_usual, otherwise);
        if let Some(result) = self.frame(machine, b, function, callee + 1) {
            b.set(callee, result);
        }
    }
}
