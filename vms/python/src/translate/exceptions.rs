//! Exception handlers in compiled code, for instructions that raise often. Anywhere else, an exception
//! is a side exit, and `csrc/unwind.c` finds its handler.

use super::prelude::*;
use super::routines::CATCH;
use crate::abi::{self, INT_MARK};
use crate::bytecode::Handler;

impl Translator<'_, '_> {
    pub fn catches(&self) -> bool {
        self.is_outermost() && self.current().record.catches_at(self.site())
    }

    /// Follows a reentrant call that returns zero if it raised. Code that catches needs a real frame, so
    /// it is never inlined.
    pub fn catch_if_raised(&mut self, result: Value) {
        if !self.catches() {
            return;
        }
        let succeeded = self.b.label();
        if !self.i().always_raises() {
            self.require_op(result, Op::Ieq, 0, Otherwise::Goto(succeeded));
        }
        match self.i().handler {
            Some(handler) => self.go_to_handler(handler),
            None => self.return_exception(),
        }
        self.b.bind(succeeded);
    }

    /// Drops the stack above `depth`, and returns the first free slot.
    fn pop_down_to(&mut self, depth: u32) -> Slot {
        let (first, end) = (self.stack(depth), self.operand_slot(self.i().staying()));
        let popped: Vec<_> = (first.0..end.0).rev().map(|slot| self.b.get(Slot(slot))).collect();
        self.note_dropped(&popped);
        self.b.forget_from(first);
        first
    }

    fn go_to_handler(&mut self, handler: Handler) {
        // The frame keeps its position, which a RERAISE has put back to where the exception came from.
        let place = self.place();
        let exception =
            self.keeping_code_alive(&[], |this| this.b.call_routine(&CATCH, &[this.thread]));
        let mut pushed = vec![self.owned_object_at(exception)];
        if handler.pushes_lasti {
            let (position, start) =
                (place.read(self.b, abi::FRAME_INSTRUCTION), place.address_of_unit(self.b, 0));
            let bytes = self.b.op(Op::Isub, &[position, start]);
            let shifted = self.b.op_int(Op::Shl, bytes, 1);
            let tagged = self.b.op_int(Op::Ior, shifted, INT_MARK as i64);
            self.b.set_uncounted(tagged);
            pushed.insert(0, self.any_value(tagged));
        }
        let first = self.pop_down_to(handler.depth);
        self.set_slots(first, pushed);
        self.continue_after_call(self.pc_at(handler.target));
    }

    fn return_exception(&mut self) {
        self.pop_down_to(0);
        self.release_dead();
        let status = self.b.int(abi::UNCAUGHT);
        self.b.ret(status);
    }
}
