//! Lists of values in consecutive slots: arguments, results and varargs.

use super::translator::Translator;
use crate::deopt::Top;
use crate::runtime::{FILL_NIL, MOVE_DOWN};
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Slot, Value};

/// What an instruction takes of a list.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// So many values, with nil for those that are missing.
    First(u32),
    /// Every value, on the speculation that there are so many.
    All(u32),
}

impl Wanted {
    pub fn count(self) -> u32 {
        let (Wanted::First(count) | Wanted::All(count)) = self;
        count
    }
}

impl Translator<'_, '_> {
    pub fn get_slots(&mut self, first: Slot, end: Slot) -> Vec<Value> {
        (first.0..end.0).map(|slot| self.b.get(Slot(slot))).collect()
    }

    pub fn set_slots(&mut self, first: Slot, values: &[Value]) {
        (0..).zip(values).for_each(|(offset, &value)| self.b.set(first + offset, value));
    }

    pub fn store_in_frame(&mut self, frame: Value, index: u32, value: Value) {
        self.b.store_value(frame, at::SLOT.plus(index as i32 * VALUE_SIZE as i32), value);
    }

    /// Puts the values from `first` up to `end` at `target`, or one nil if there are none.
    /// Returns their number.
    pub fn move_values(&mut self, first: Slot, end: Top, target: Value) -> Value {
        if let Top::At(end) = end {
            let values = self.get_slots(first, end);
            return self.store_values(&values, target);
        }
        self.b.write_out();
        let operands = [target, self.b.slot_address(first), self.top_address(end)];
        self.b.call_routine(&MOVE_DOWN, &operands)
    }

    pub fn store_values(&mut self, values: &[Value], target: Value) -> Value {
        let nil = [self.b.singleton(NIL)];
        for (index, &value) in (0..).zip(if values.is_empty() { &nil } else { values }) {
            self.store_in_frame(target, index, value);
        }
        self.b.int(values.len() as i64)
    }

    /// Fills the slots from `end` up to `needed`, and returns the higher of the two.
    pub fn fill_with_nil(&mut self, end: Value, needed: Value) -> Value {
        let (short, is_short) = (self.b.label(), self.b.op(Op::Ult, &[end, needed]));
        self.b.require_not(is_short, Otherwise::Cold(short));
        self.or_else(end, short, |this| {
            this.b.call_routine(&FILL_NIL, &[end, needed]);
            needed
        })
    }

    /// Takes what is `wanted` of the `count` values at `start`. `item` loads one by its index.
    pub fn take_list(
        &mut self,
        mut start: Value,
        count: Value,
        wanted: Wanted,
        item: impl Fn(&mut Self, Value, i64) -> Value,
    ) -> Vec<Value> {
        let indices = 0..i64::from(wanted.count());
        if let Wanted::All(expected) = wanted {
            let is_expected = self.b.op_int(Op::Ieq, count, expected.into());
            start = self.guard_for(start, is_expected, Reason::Arity);
            return indices.map(|index| item(self, start, index)).collect();
        }
        let take = |index| {
            let (missing, position) = (self.b.label(), self.b.int(index));
            let is_given = self.b.op(Op::Ilt, &[position, count]);
            let start = self.b.require_for(start, is_given, Otherwise::Goto(missing));
            let value = item(self, start, index);
            self.or_nil(value, missing)
        };
        indices.map(take).collect()
    }

    pub fn take_slots(&mut self, first: Value, count: Value, wanted: Wanted) -> Vec<Value> {
        self.take_list(first, count, wanted, Self::load_slot)
    }

    pub fn load_slot(&mut self, first: Value, index: i64) -> Value {
        self.b.load_value(first, at::SLOT.plus((index * VALUE_SIZE) as i32), value_kinds())
    }

    /// Stores values in memory from a slot on, and returns its address. The builder is not told, so
    /// each slot must have that value already, or be forgotten.
    pub fn pass_in_slots(&mut self, first: Slot, values: &[Value]) -> Value {
        let address = self.b.slot_address(first);
        (0..).zip(values).for_each(|(index, &value)| self.store_in_frame(address, index, value));
        address
    }
}
