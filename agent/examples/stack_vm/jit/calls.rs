//! Inlines the one function that a call has seen.

use super::{Jit, describe::FUNCTION};
use crate::interpreter::Machine;
use jitd_agent::Request;
use jitd_agent::ir::{Op, Reason, Slot};

impl Jit {
    pub(super) fn call(&self, machine: &Machine, b: &mut Request, callee: Slot) {
        let usual = b.profile().targets.only().filter(|_| b.may_inline() && b.depth() < 3);
        let Some(function) = usual.filter(|&it| self.functions[it].0.profile()[0].runs() > 0)
        else {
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
