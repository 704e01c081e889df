//! Calls from one unit straight into another, with a frame that the caller pushes.

use super::calls::{CallPlan, Continuation};
use super::routines::{COMPILED_CODE, FINISH_CALL};
use super::schema::private;
use super::translator::Translator;
use crate::abi;
use crate::cpython::Frame;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Operand, Value};

impl Translator<'_, '_> {
    pub fn call_directly(
        &mut self,
        plan: &CallPlan,
        function: Value,
        parameters: Vec<Value>,
        continuation: Continuation,
    ) {
        let CallPlan { record, analysis, .. } = plan;
        if analysis.bytecode.cells.as_ref().is_none_or(|cells| !cells.is_empty()) {
            return self.b.fall_back();
        }
        let (code, place) = (record.code, self.place_for(record));
        let operands = self.operands_from(0);
        let base = self.prepare_continuation(continuation);
        self.b.write_out();
        let parameters: Vec<_> =
            parameters.into_iter().map(|value| self.b.materialize(value)).collect();
        let (readonly_locals, assigned) =
            parameters.split_at(record.readonly_parameters.get() as usize);

        // What the callee borrows waits on the stack.
        let unused = operands
            .into_iter()
            .map(|it| self.b.materialize(it))
            .filter(|it| !assigned.contains(it));
        let mut held: Vec<_> =
            unused.chain([function]).chain(readonly_locals.iter().copied()).collect();
        let cells = self.free_variables(function, code);
        held.extend(cells.iter().filter(|&&cell| self.b.is_counted(cell)));
        (0..).zip(held).for_each(|(index, value)| self.b.set(base + index, value));
        place.write_header(self.b, function);
        place.write_position(self.b, analysis.bytecode.at(0).start);
        let free = (code.locals() - code.free_variables()..).zip(cells);
        for (index, value) in (0..).zip(readonly_locals.iter().copied()).chain(free) {
            place.write_borrowed(self.b, Frame::place(index), value);
        }
        for (index, &value) in (readonly_locals.len() as u32..).zip(assigned) {
            self.b.give(value);
            place.write(self.b, Frame::place(index), value);
        }

        let symbol =
            self.b.symbol(record.address(), || format!("record of {}", code.name().text()));
        let result = self.call_reentrant(Some(&place), |this| {
            let (record, frame) = (this.b.address_of(symbol), place.address(this.b));
            let entry = this.b.load(record, private(abi::RECORD_ENTRY));
            let status = this.b.call(COMPILED_CODE, entry, &[Operand::Int], &[frame]);
            let (unfinished, done, tag) =
                (this.b.label(), this.b.label(), this.b.op_int(Op::Iand, status, abi::STATUS_TAG));
            let is_result = this.b.op_int(Op::Ieq, tag, 0);
            this.b.require(is_result, Otherwise::Cold(unfinished));
            this.b.goto(done, &[status]);
            this.b.bind(unfinished);
            let frame = place.address(this.b);
            let result = this.b.call_routine(&FINISH_CALL, &[this.thread, frame, status, record]);
            this.b.join(done, result)
        });
        self.b.forget_from(base);
        self.catch_if_raised(result);
        let result = self.owned_object_at(result);
        if let Continuation::Push = continuation {
            self.b.set(base, result);
        }
        self.continue_after_call(self.next_pc());
    }
}
