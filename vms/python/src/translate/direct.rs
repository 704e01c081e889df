//! Direct calls, from one unit straight into another.
//!
//! The caller pushes the callee's frame, and calls the entry in the callee's record. While that has no
//! unit the entry declines, so the caller needs no patching when it gets one. Parameters that the callee
//! never assigns are lent to it. It owns the others, since it may drop them before it returns. The caller also
//! makes the callee's cells, as the instructions before its first `RESUME` would.

use super::plans::{CallPlan, Invocation};
use super::prelude::*;
use super::routines::{COMPILED_CODE, FINISH_CALL};
use crate::abi;
use jitd_agent::ir::Operand;

impl Translator<'_, '_> {
    pub fn call_directly(&mut self, call: Invocation) {
        let Invocation { plan, function, mut parameters, continuation } = call;
        let CallPlan { record, analysis, .. } = plan;
        let (code, place) = (record.code, self.place_for(record));
        let base = self.prepare_continuation(continuation);
        self.b.write_out();
        let mut local_cells = Vec::new();
        for &index in analysis.bytecode.cells() {
            let content = parameters.get(index as usize).copied().unwrap_or_else(|| self.absent());
            let cell = self.new_cell(content);
            match parameters.get_mut(index as usize) {
                Some(parameter) => *parameter = cell,
                None => local_cells.push((index, self.b.materialize(cell))),
            }
        }
        let function = self.b.materialize(function);
        let parameters = Vec::from_iter(parameters.into_iter().map(|it| self.b.materialize(it)));
        let (lent, assigned) = parameters.split_at(record.readonly_parameters.get() as usize);

        // What the callee borrows waits on the stack, with the operands that it does not take.
        let given =
            Vec::from_iter((lent.len() as u32..).zip(assigned.iter().copied()).chain(local_cells));
        let is_given = |value: &Value| given.iter().any(|(_, it)| it == value);
        let mut held = Vec::from_iter(self.b.spare_counts().filter(|it| !is_given(it)));
        held.extend([function].iter().chain(lent));
        if !continuation.holds_operands() {
            // A frame's locals die from the last to the first, and then its function does.
            self.note_dropped(&Vec::from_iter(lent.iter().rev().copied().chain([function])));
        }
        let cells = self.free_variables(function, code);
        held.extend(cells.iter().filter(|&&cell| self.b.is_counted(cell)));
        self.set_slots(base, held);
        place.write_header(self.b, function);
        place.write_position(self.b, analysis.bytecode.at(0).start);
        let free = (code.locals() - code.free_variables()..).zip(cells);
        for (index, value) in (0..).zip(lent.iter().copied()).chain(free) {
            place.write_borrowed(self.b, Frame::place(index), value);
        }
        for (index, value) in given {
            self.b.give(value);
            place.write(self.b, Frame::place(index), value);
        }

        let record = self.address(record.address(), || format!("record of {}", code.name().text()));
        let result = self.call_reentrant(Some(&place), |this| {
            let frame = place.address(this.b);
            let entry = this.b.load(record, private(abi::RECORD_ENTRY));
            let status = this.b.call(COMPILED_CODE, entry, &[Operand::Int], &[frame]);
            let (unfinished, done) = (this.b.label(), this.b.label());
            let tag = this.b.op_int(Op::Iand, status, abi::STATUS_TAG);
            this.require_op(tag, Op::Ieq, 0, Otherwise::Cold(unfinished));
            this.b.goto(done, &[status]);
            this.b.bind(unfinished);
            let frame = place.address(this.b);
            let result = this.b.call_routine(&FINISH_CALL, &[this.thread, frame, status, record]);
            this.b.join(done, result)
        });
        self.pop_held_operands(continuation);
        self.catch_if_raised(result);
        let result = self.owned_object_at(result);
        self.push_result(continuation, result);
        self.continue_after_call(self.next_pc());
    }
}
