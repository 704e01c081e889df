//! Returns, and the moving of several values at once.

use super::Translator;
use crate::abi::LUA_MULTRET;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::deopt::note::Top;
use crate::runtime::routines::{FILL_NIL, MOVE_DOWN};
use crate::schema::*;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{Op, Reason, Slot, Value};

/// Where a function's results go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Destination {
    /// Out of the unit.
    Caller,
    /// To the rest of an inlined call, which takes `count` values. If it takes all results, it
    /// expects that there are just so many.
    Inlined { label: Label, count: u32 },
}

impl Translator<'_, '_> {
    pub(super) fn get_slots(&mut self, first: Slot, end: Slot) -> Vec<Value> {
        (first.0..end.0).map(|slot| self.b.get(Slot(slot))).collect()
    }

    pub(super) fn set_slots(&mut self, first: Slot, values: &[Value]) {
        (0..).zip(values).for_each(|(offset, &value)| self.b.set(first + offset, value));
    }

    pub(super) fn store_in_frame(&mut self, frame: Value, index: u32, value: Value) {
        self.b.store_value(frame, at::SLOT.plus(index as i32 * VALUE_SIZE as i32), value);
    }

    /// Puts the values from `first` up to `end` at `target`, or one nil if there are none.
    /// Returns their number.
    pub(super) fn move_values(&mut self, first: Slot, end: Top, target: Value) -> Value {
        if let Top::At(end) = end {
            let values = self.get_slots(first, end);
            return self.store_values(&values, target);
        }
        self.b.write_out();
        let operands = [target, self.b.slot_address(first), self.top_address(end)];
        self.b.call_routine(&MOVE_DOWN, &operands)
    }

    fn store_values(&mut self, values: &[Value], target: Value) -> Value {
        let nil = [self.b.singleton(NIL)];
        for (index, &value) in (0..).zip(if values.is_empty() { &nil } else { values }) {
            self.store_in_frame(target, index, value);
        }
        self.b.int(values.len() as i64)
    }

    /// Fills the slots from `end` up to `needed`, and returns the higher of the two.
    pub(super) fn fill_with_nil(&mut self, end: Value, needed: Value) -> Value {
        let (short, done, is_short) =
            (self.b.label(), self.b.label(), self.b.op(Op::Ult, &[end, needed]));
        self.b.require_not(is_short, Otherwise::Cold(short));
        self.b.goto(done, &[end]);
        self.b.bind(short);
        self.b.call_routine(&FILL_NIL, &[end, needed]);
        self.b.join(done, needed)
    }

    /// Returns where the unit's function was called, which a vararg function has moved away from.
    pub(super) fn leave_outermost_frame(&mut self) -> Value {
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

    fn leave_unit(&mut self, count: Value) {
        self.settle_budget();
        self.b.ret(count);
    }

    pub(super) fn return_from(&mut self, i: Instruction) {
        if i.op == Opcode::Return && i.k() {
            let end = if i.b() == 0 { Slot(u32::MAX) } else { i.ra() + (i.b() - 1) };
            self.close(FUNCTION_SLOT, i.ra()..end);
        }
        self.return_values(i);
    }

    pub(super) fn return_values(&mut self, i: Instruction) {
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
        self.deliver(values);
    }

    /// Ends the current function with these results.
    pub(super) fn deliver(&mut self, mut values: Vec<Value>) {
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

    /// The callee of an inlined function's tail call has left its results in that function's place.
    pub(super) fn return_results_of_tail_call(&mut self, i: Instruction) {
        let Destination::Inlined { count, .. } = self.current().destination else { return };
        let takes_all = self.current().note.results == LUA_MULTRET;
        self.with_top(if takes_all { Top::Dynamic } else { Top::Unused }, |this| {
            this.resume_after_call(i.next());
            if takes_all {
                this.require_top_at(Slot(count));
            }
        });
        let values = self.get_slots(FUNCTION_SLOT, Slot(count));
        self.deliver(values);
    }
}
