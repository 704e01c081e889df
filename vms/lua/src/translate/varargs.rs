//! Vararg functions, and lists of values whose length is only known when the code runs.
//!
//! The extra arguments lie just below the frame. Those of an inlined function are values in slots of its
//! caller, so their number is known.

use super::slots::Wanted;
use super::translator::{Activation, Translator};
use crate::bytecode::{FUNCTION_SLOT, Instruction, register};
use crate::deopt::Top;
use crate::runtime::MOVE_DOWN;
use crate::schema::*;
use jitd_agent::ir::Op;

impl Translator<'_, '_> {
    /// Moves the function and its parameters above the arguments, as `luaT_adjustvarargs` does.
    pub fn prepare_varargs(&mut self, i: Instruction) {
        let (root, origin) = (self.b.argument(), self.b.frame_base());
        let (base, fixed) = (self.top_address(Top::Dynamic), register(i.a()));
        let end = self.b.op(Op::Iadd, &[base, self.extent_bytes]);
        self.require_stack_up_to(end);

        let (values, nil) = (self.get_slots(FUNCTION_SLOT, fixed), self.b.singleton(NIL));
        (0..).zip(values).for_each(|(index, value)| self.store_in_frame(base, index, value));
        (1..fixed.0).for_each(|index| self.store_in_frame(origin, index, nil));
        let first_extra = self.b.slot_address(fixed);
        let bytes = self.b.op(Op::Isub, &[base, first_extra]);
        let count = self.b.op_int(Op::Sar, bytes, VALUE_SIZE.ilog2().into());
        self.b.store(root, at::CI_EXTRA_ARGS, count);
        self.b.store(root, at::CI_FUNC, base);
        self.b.store(root, at::CI_TOP, end);
        self.b.set_frame_base(base);
        self.trace_pc(i.next());
    }

    fn inlined_varargs(&mut self, i: Instruction) {
        let Activation { note, proto, .. } = *self.current();
        let count = note.extra_argument_count(proto.parameter_count());
        let mut values: Vec<_> = (1..=count).rev().map(|below| self.b.get_below(below)).collect();
        match i.c().checked_sub(1) {
            Some(wanted) => values.resize(wanted as usize, self.b.singleton(NIL)),
            None => {
                self.current_mut().next_top = Top::At(i.ra() + count);
                self.b.forget_from(i.ra());
            }
        }
        self.set_slots(i.ra(), &values);
    }

    pub fn varargs(&mut self, i: Instruction) {
        if self.current().note.vararg_shift != 0 {
            return self.inlined_varargs(i);
        }
        let (root, base) = (self.b.argument(), self.b.frame_base());
        let count = self.b.load(root, at::CI_EXTRA_ARGS);
        let back = self.negate(count);
        let first = self.slots_past(base, back);
        let usual = self.usual_value_count().map(Wanted::All);
        let Some(wanted) = i.c().checked_sub(1).map(Wanted::First).or(usual) else {
            let target = self.b.slot_address(i.ra());
            let end = self.slots_past(target, count);
            self.require_stack_up_to(end);
            self.b.call_routine(&MOVE_DOWN, &[target, first, base]);
            self.b.store(self.state, at::TOP, end);
            self.b.forget_from(i.ra());
            return self.current_mut().next_top = Top::Dynamic;
        };
        let mut values = self.take_slots(first, count, wanted);
        if let Some(first) = values.first_mut() {
            *first = self.speculate_result(*first);
        }
        if let Wanted::All(count) = wanted {
            self.current_mut().next_top = Top::At(i.ra() + count);
            self.b.forget_from(i.ra());
        }
        self.set_slots(i.ra(), &values);
    }
}
