//! Vararg functions, and lists of values whose length is only known when the code runs.
//!
//! The extra arguments lie just below the frame. Vararg functions are never inlined.

use super::Translator;
use crate::bytecode::{FUNCTION_SLOT, Instruction, register};
use crate::deopt::note::Top;
use crate::flow::MAX_OPEN_RESULTS;
use crate::runtime::routines::MOVE_DOWN;
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Slot, Value};

/// What an instruction takes of a list.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    /// So many values, with nil for those that are missing.
    First(u32),
    /// Every value, and it expects so many.
    All(u32),
}

impl Wanted {
    pub fn count(self) -> u32 {
        let (Wanted::First(count) | Wanted::All(count)) = self;
        count
    }
}

impl Translator<'_, '_> {
    /// Moves the function and its parameters above the arguments, as `luaT_adjustvarargs` does.
    pub(super) fn prepare_varargs(&mut self, i: Instruction) {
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

    pub(super) fn varargs(&mut self, i: Instruction) {
        let (root, base) = (self.b.argument(), self.b.frame_base());
        let count = self.b.load(root, at::CI_EXTRA_ARGS);
        let back = self.negate(count);
        let first = self.slots_past(base, back);
        let usual = self.site().shapes[0]
            .only()
            .filter(|&count| count <= MAX_OPEN_RESULTS && self.b.may_speculate(Reason::Arity));
        let Some(wanted) = i.c().checked_sub(1).map(Wanted::First).or(usual.map(Wanted::All))
        else {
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

    /// Takes from `count` values at `start`, of which `item` loads one by its index.
    pub(super) fn take_list(
        &mut self,
        mut start: Value,
        count: Value,
        wanted: Wanted,
        item: impl Fn(&mut Self, Value, i64) -> Value,
    ) -> Vec<Value> {
        let indices = 0..i64::from(wanted.count());
        if let Wanted::All(expected) = wanted {
            let is_expected = self.b.op_int(Op::Ieq, count, expected.into());
            let otherwise = self.unhandled(Reason::Arity, false);
            start = self.b.require_for(start, is_expected, otherwise);
            return indices.map(|index| item(self, start, index)).collect();
        }
        let take = |index| {
            let (missing, done, position) = (self.b.label(), self.b.label(), self.b.int(index));
            let is_given = self.b.op(Op::Ilt, &[position, count]);
            let start = self.b.require_for(start, is_given, Otherwise::Goto(missing));
            let value = item(self, start, index);
            self.b.goto(done, &[value]);
            self.b.bind(missing);
            let nil = self.b.singleton(NIL);
            self.b.join(done, nil)
        };
        indices.map(take).collect()
    }

    pub(super) fn take_slots(&mut self, first: Value, count: Value, wanted: Wanted) -> Vec<Value> {
        self.take_list(first, count, wanted, Self::load_slot)
    }

    pub(super) fn load_slot(&mut self, first: Value, index: i64) -> Value {
        self.b.load_value(first, at::SLOT.plus((index * VALUE_SIZE) as i32), value_kinds())
    }

    /// Puts values in memory from a slot on, and returns its address. The builder does not hear of
    /// it, so each slot has that value already, or is forgotten.
    pub(super) fn pass_in_slots(&mut self, first: Slot, values: &[Value]) -> Value {
        let address = self.b.slot_address(first);
        (0..).zip(values).for_each(|(index, &value)| self.store_in_frame(address, index, value));
        address
    }
}
