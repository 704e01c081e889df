//! Returns: out of the unit, or to the rest of an inlined call.

use super::translator::{Destination, Translator};
use crate::abi::LUA_MULTRET;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::deopt::Top;
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Slot, Value};

impl Translator<'_, '_> {
    /// Returns where the unit's function was called. A vararg function's frame is moved back there.
    pub fn leave_outermost_frame(&mut self) -> Value {
        let (proto, root, base) = (self.current().proto, self.b.argument(), self.b.frame_base());
        if !proto.is_vararg() {
            return base;
        }
        let extra = self.b.load(root, at::CI_EXTRA_ARGS);
        let distance = self.b.op_int(Op::Iadd, extra, i64::from(proto.parameter_count()) + 1);
        let back = self.negate(distance);
        let origin = self.slots_past(base, back);
        self.b.store(root, at::CI_FUNC, origin);
        origin
    }

    /// The address of the slot at which the current function, an inlined one, was called.
    pub fn place_of_call(&mut self) -> Value {
        let (base, shift) = (self.b.slot_address(FUNCTION_SLOT), self.current().note.vararg_shift);
        self.b.op_int(Op::Iadd, base, -i64::from(shift) * VALUE_SIZE)
    }

    fn leave_unit(&mut self, count: Value) {
        self.write_back_hook_count();
        self.b.ret(count);
    }

    pub fn return_from(&mut self, i: Instruction) {
        if i.op == Opcode::Return && i.k() {
            let end = if i.b() == 0 { Slot(u32::MAX) } else { i.ra() + (i.b() - 1) };
            self.close(FUNCTION_SLOT, i.ra()..end);
        }
        self.return_values(i);
    }

    pub fn return_values(&mut self, i: Instruction) {
        let end = match i.op {
            Opcode::Return0 => Top::At(i.ra()),
            Opcode::Return1 => Top::At(i.ra() + 1),
            _ if i.b() == 0 => self.current().note.top,
            _ => Top::At(i.ra() + (i.b() - 1)),
        };
        let end = match (end, self.current().destination) {
            (Top::At(end), _) => end,
            (_, Destination::Caller) => {
                let target = self.leave_outermost_frame();
                let count = self.move_values(i.ra(), end, target);
                return self.leave_unit(count);
            }
            (_, Destination::Inlined { count, .. })
                if self.current().note.results == LUA_MULTRET =>
            {
                self.require_top_at(i.ra() + count);
                i.ra() + count
            }
            (_, Destination::Inlined { count, .. }) => {
                self.use_slots(i.ra() + count);
                let (top, needed) = (self.top_address(end), self.b.slot_address(i.ra() + count));
                self.fill_with_nil(top, needed);
                i.ra() + count
            }
        };
        let values = self.get_slots(i.ra(), end);
        self.return_to_destination(values);
    }

    /// Ends the current function with these results.
    pub fn return_to_destination(&mut self, mut values: Vec<Value>) {
        let Destination::Inlined { label, count } = self.current().destination else {
            let target = self.leave_outermost_frame();
            let count = self.store_values(&values, target);
            return self.leave_unit(count);
        };
        if self.current().note.results == LUA_MULTRET && values.len() != count as usize {
            return self.b.exit(Reason::Arity);
        }
        values.resize(count as usize, self.b.singleton(NIL));
        self.b.forget_from(FUNCTION_SLOT);
        self.b.goto(label, &values);
    }

    /// Returns from an inlined function with the results that its tail call has left in memory.
    pub fn return_results_of_tail_call(&mut self, i: Instruction) {
        let Destination::Inlined { count, .. } = self.current().destination else { return };
        let takes_all = self.current().note.results == LUA_MULTRET;
        self.with_top(if takes_all { Top::Dynamic } else { Top::Unused }, |this| {
            this.resume_after_call(i.next());
            if takes_all {
                let (first, top) = (this.place_of_call(), this.top_address(Top::Dynamic));
                let end = this.b.op_int(Op::Iadd, first, i64::from(count) * VALUE_SIZE);
                this.require_equal([top, end], Otherwise::Exit(Reason::Arity));
            }
        });
        let first = self.place_of_call();
        let values = (0..count).map(|index| self.load_slot(first, index.into())).collect();
        self.return_to_destination(values);
    }
}
