//! Returns and yields.

use crate::abi;
use crate::cpython::Frame;
use crate::jit::{HEADER, local_slot};
use crate::translate::schema::at;
use crate::translate::translator::Translator;
use jitd_agent::ir::Op;

impl Translator<'_, '_> {
    pub fn return_value(&mut self) {
        if self.needs_real_frame && self.is_outermost() {
            self.write_back_stack(self.i().depth, self.i().offset);
            let status = self.b.int(abi::AT_RETURN);
            return self.b.ret(status);
        }
        let (result, is_outermost) = (self.operand(0), self.is_outermost());
        let indices = (0..self.current().record.code.locals()).rev();
        let in_slots: Vec<u32> =
            indices.filter(|it| !is_outermost || !self.readonly_locals.contains_key(it)).collect();
        let locals: Vec<_> =
            in_slots.into_iter().map(|index| self.b.get(local_slot(index))).collect();
        let dropped = self.in_order_of_release(locals.into_iter());
        if !is_outermost {
            // Each return keeps its own path, so that what it leaves is released before they meet.
            let label = self.b.label();
            self.b.goto(label, &[result]);
            return self.current_mut().returns.push((label, dropped));
        }
        let result = self.b.give(result);
        self.current_mut().dropped = dropped;
        self.b.forget_from(HEADER);
        let has_deferred = self.release_dead();
        let status = self.b.op(Op::Ior, &[result, has_deferred]);
        self.b.ret(status);
    }

    /// Puts so much of the stack back in an observed frame, with its counts.
    fn write_back_stack(&mut self, depth: u32, offset: u32) {
        let (place, locals) = (self.current().place.clone(), self.current().record.code.locals());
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
        let (i, value, frame) = (self.i(), self.operand(0), self.b.argument());
        let value = self.b.give(value);
        self.write_back_stack(i.depth - 1, i.end);
        let state = self.b.int(abi::GENERATOR_SUSPENDED + i64::from(i.arg));
        self.b.store(frame, at::GENERATOR_STATE.plus(-(abi::GENERATOR_FRAME as i32)), state);
        self.b.ret(value);
    }
}
