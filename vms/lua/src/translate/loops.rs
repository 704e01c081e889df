//! Numeric and generic `for` loops. The iterator's call is in `calls`.

use super::translator::Translator;
use crate::bytecode::{Instruction, Opcode};
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Pc, Reason, Value};

impl Translator<'_, '_> {
    /// An integer loop keeps its index, the iterations left, its step, and a copy of the index.
    pub fn for_prepare(&mut self, i: Instruction) {
        let [first, limit, step] = [0, 1, 2].map(|offset| self.b.get(i.ra() + offset));
        let (first, limit) =
            (self.guard_operand(first, 0, INTEGER), self.guard_operand(limit, 1, INTEGER));
        let otherwise = self.b.otherwise(Reason::Type);
        let step = self.b.require_kind(step, INTEGER, otherwise);
        let is_error = self.is_zero(step);
        self.guard_not(is_error, Reason::Range);

        let (descends, negated) = (self.b.op_int(Op::Ilt, step, 0), self.negate(step));
        let [first, limit, step] = [first, limit, step].map(|value| self.b.unboxed(value));
        let (low, high) =
            (self.b.select(descends, limit, first), self.b.select(descends, first, limit));
        let (skip, runs) = (self.b.label(), self.b.op(Op::Ile, &[low, high]));
        self.b.require(runs, Otherwise::Goto(skip));
        let (distance, stride) =
            (self.b.op(Op::Isub, &[high, low]), self.b.select(descends, negated, step));
        let count = self.b.op(Op::Udiv, &[distance, stride]);
        self.b.set(i.ra() + 1, count);
        self.b.set(i.ra() + 3, first);
        self.continue_at(i.next());
        self.b.bind(skip);
        self.jump(i);
    }

    /// At the entry of a unit inside `for` loops: guards that each constant step is what the source says.
    pub fn speculate_steps(&mut self, start: Pc) {
        let proto = self.current().proto;
        for prepare in (1..start).map(|pc| proto.instruction(pc)) {
            let (load, slot) = (proto.instruction(prepare.pc - 1), prepare.ra() + 2);
            if prepare.op != Opcode::ForPrep
                || prepare.target().is_none_or(|end| end <= start)
                || (load.op, load.ra()) != (Opcode::LoadI, slot)
            {
                continue;
            }
            let step = self.b.get(slot);
            // A step such as `down and -1 or 1` also ends in a `LOADI`, and so may fail the guard.
            if self.b.kinds(step) == INTEGER.into() && self.b.may_speculate(Reason::Range) {
                let constant = self.b.int(load.signed_bx());
                self.require_equal([step, constant], Otherwise::Exit(Reason::Range));
                let constant = self.b.boxed(INTEGER, constant);
                self.b.refine(step, constant);
            }
        }
    }

    pub fn for_loop(&mut self, i: Instruction) {
        let [index, limit, step] = [0, 1, 2].map(|offset| self.b.get(i.ra() + offset));
        let step = self.speculate_operand(step, 0);
        let (is_float, done) = (self.b.label(), self.b.label());
        // Only the debug library can make the three differ in kind.
        let tampered = Otherwise::Exit(Reason::Type);

        let integer_step = self.b.require_kind(step, INTEGER, Otherwise::Goto(is_float));
        let [integer, count] =
            [index, limit].map(|value| self.b.require_kind(value, INTEGER, tampered));
        let is_last = self.is_zero(count);
        self.b.require_not(is_last, Otherwise::Goto(done));
        let (next, left) =
            (self.b.op(Op::Iadd, &[integer, integer_step]), self.b.op_int(Op::Iadd, count, -1));
        self.b.set(i.ra() + 1, left);
        self.iterate(i, next);

        self.b.bind(is_float);
        let [index, limit, step] =
            [index, limit, step].map(|value| self.b.require_kind(value, FLOAT, tampered));
        let (next, zero, limit) =
            (self.b.op(Op::Fadd, &[index, step]), self.b.float(0.0), self.b.unboxed(limit));
        let ascends = self.b.op(Op::Flt, &[zero, step]);
        let bounds = [self.b.select(ascends, next, limit), self.b.select(ascends, limit, next)];
        let runs = self.b.op(Op::Fle, &bounds);
        self.b.require(runs, Otherwise::Goto(done));
        self.iterate(i, next);

        self.b.bind(done);
        self.continue_at(i.next());
    }

    fn iterate(&mut self, i: Instruction, index: Value) {
        self.b.set(i.ra(), index);
        self.b.set(i.ra() + 3, index);
        self.jump(i);
    }

    pub fn iterator_prepare(&mut self, i: Instruction) {
        let closing_value = self.b.get(i.ra() + 3);
        self.specialize_operand(closing_value, 0, FALSY);
        self.uncount_first_call();
        self.jump(i);
    }

    pub fn iterator_loop(&mut self, i: Instruction) {
        let (done, first) = (self.b.label(), self.b.get(i.ra() + 4));
        let first = self.b.require_kind(first, non_nil(), Otherwise::Goto(done));
        let call_site = self.current().record.site(i.pc.saturating_sub(1));
        let first = self.speculate(first, call_site.result.kinds());
        self.b.set(i.ra() + 2, first);
        self.jump(i);
        self.b.bind(done);
        self.continue_at(i.next());
    }
}
