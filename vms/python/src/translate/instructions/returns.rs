//! Returns and yields.

use crate::abi;
use crate::jit::{HEADER, local_slot};
use crate::translate::prelude::*;

impl Translator<'_, '_> {
    pub fn return_value(&mut self) {
        if self.needs_real_frame && self.is_outermost() {
            self.write_back_stack(self.i().depth, self.i().offset);
            let status = self.b.int(abi::AT_RETURN);
            return self.b.ret(status);
        }
        let (mut result, is_outermost) = (self.operand(0), self.is_outermost());
        if let Some(sequel) = self.current().sequel {
            result = self.convert_result(sequel, result);
        }
        let mut indices = Vec::from_iter((0..self.code().locals()).rev());
        indices.retain(|it| !is_outermost || !self.readonly_locals.contains_key(it));
        let mut locals = Vec::from_iter(indices.into_iter().map(|it| self.b.get(local_slot(it))));
        if let Some(consumer) = self.current().consumer {
            locals.push(self.end_generator(consumer));
        }
        let dropped = self.in_order_of_release(&locals);
        if !is_outermost {
            // Each return keeps its own path, so that its dead references are released before the merge.
            let label = self.b.label();
            self.b.goto(label, &[result]);
            return self.current_mut().returns.push((label, dropped));
        }
        let result = self.b.give(result);
        self.current_mut().dropped = dropped.into();
        self.b.forget_from(HEADER);
        let has_deferred = self.release_dead();
        let status = self.b.op(Op::Ior, &[result, has_deferred]);
        self.b.ret(status);
    }

    /// Moves the stack up to `depth` into the real frame, and leaves that at the instruction at `offset`.
    fn write_back_stack(&mut self, depth: u32, offset: u32) {
        let (place, locals) = (self.place(), self.code().locals());
        for index in locals..locals + depth {
            let value = self.b.get(local_slot(index));
            let value = self.b.give(value);
            let reference = self.stack_reference(value);
            place.write(self.b, Frame::place(index), reference);
        }
        self.set_stack_pointer(depth);
        place.write_position(self.b, offset);
    }

    pub fn yield_value(&mut self) {
        if let Some(consumer) = self.current().consumer {
            return self.yield_to(consumer);
        }
        let (i, value, frame) = (self.i(), self.operand(0), self.b.argument());
        let value = self.b.give(value);
        self.write_back_stack(i.depth - 1, i.end);
        let state = self.b.int(abi::GENERATOR_SUSPENDED + i64::from(i.arg));
        self.b.store(frame, at::GENERATOR_STATE.plus(-(abi::GENERATOR_FRAME as i32)), state);
        self.b.ret(value);
    }
}
