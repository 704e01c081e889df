//! `pairs`, `ipairs`, and the steps of their loops.

use super::{Results, Translator};
use crate::abi::{self, Name};
use crate::bytecode::Instruction;
use crate::heap;
use crate::runtime::builtins::{Builtin, Iteration};
use crate::runtime::{NEXT, lacks_bits};
use crate::schema::*;
use crate::translate::slots::Wanted;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{Op, Slot, Value};

impl Translator<'_, '_> {
    pub fn iteration_function(&mut self, function: Iteration, args: &[Value]) -> Option<Results> {
        let nil = self.b.singleton(NIL);
        let results = match (function, args) {
            (Iteration::Ipairs, &[subject]) => {
                vec![self.iterator(Iteration::IpairsStep), subject, self.b.int(0)]
            }
            (Iteration::Pairs, &[table]) => {
                let table = self.first_argument(table, TABLE);
                self.metatable_without(table, Name::Pairs);
                let results = vec![self.iterator(Iteration::Next), table, nil];
                return Some(Results::after_metafield(results));
            }
            // At the end `next` returns one nil and the routine two, so the caller must not count
            // them.
            (Iteration::Next, &[table, ref key @ ..])
                if matches!(self.wanted_results(), Some(Wanted::First(_))) =>
            {
                let table = self.first_argument(table, TABLE);
                let key = key.first().copied().unwrap_or(nil);
                self.next_by_routine(table, key, self.instruction().ra())
            }
            _ => return None,
        };
        Some(results.into())
    }

    fn iterator(&mut self, step: Iteration) -> Value {
        self.weak_constant(heap::Value::c_function(Builtin::Iteration(step).address()))
    }

    pub fn iteration_step(&mut self, i: Instruction, step: Iteration) -> Option<Results> {
        let [table, control] = [1, 2].map(|offset| self.b.get(i.ra() + offset));
        match step {
            Iteration::IpairsStep => Some(self.ipairs_step(table, control).into()),
            Iteration::Next => Some(self.pairs_step(table, control, i.ra() + 4).into()),
            Iteration::Ipairs | Iteration::Pairs => None,
        }
    }

    fn present_element(&mut self, table: Value, index: Value, outside: Label, nil: Label) -> Value {
        let place = self.place_in_array(table, index, Otherwise::Goto(outside));
        let element = self.b.load_value(place, at::ELEMENT, entry_kinds());
        self.b.require_kind(element, non_nil(), Otherwise::Goto(nil))
    }

    fn ipairs_step(&mut self, table: Value, index: Value) -> Vec<Value> {
        let (table, index) = (self.first_argument(table, TABLE), self.integer_argument(index));
        let [outside, absent, unknown, ended, done] = [(); 5].map(|()| self.b.label());
        let index = self.b.op_int(Op::Iadd, index, 1);
        let value = self.present_element(table, index, outside, absent);
        self.b.goto(done, &[index, value]);

        self.b.bind(outside);
        let is_past_array = lacks_bits(self.b, table, at::TABLE_LIMIT_FLAG, abi::LIMIT_IS_NOT_SIZE);
        self.b.require(is_past_array, Otherwise::Cold(unknown));
        // A table with no hash part has no `lastfree`.
        let last_free = self.b.load(table, at::LAST_FREE);
        self.require_zero(last_free, Otherwise::Cold(unknown));
        self.b.rejoin(absent);
        let metatable = self.b.load(table, at::METATABLE);
        self.require_zero(metatable, Otherwise::Cold(unknown));
        self.b.goto(ended, &[]);

        self.b.bind(unknown);
        let value = self.get_by_routine(table, index);
        let value = self.b.require_kind(value, non_nil(), Otherwise::Goto(ended));
        self.b.goto(done, &[index, value]);

        self.b.bind(ended);
        let nil = self.b.singleton(NIL);
        self.b.goto(done, &[nil, nil]);
        self.b.bind(done).map_or_else(Vec::new, |values| values.to_vec())
    }

    /// A step of `next`. It is inline from one element to the next, if the loop has met integer
    /// keys.
    fn pairs_step(&mut self, table: Value, key: Value, entry: Slot) -> Vec<Value> {
        let (table, other, done) =
            (self.first_argument(table, TABLE), self.b.label(), self.b.label());
        if self.site().result.ranked().any(|kind| kind == INTEGER) {
            let index = self.b.require_kind(key, INTEGER, Otherwise::Goto(other));
            let is_element = self.is_positive(index);
            self.b.require(is_element, Otherwise::Goto(other));
            let index = self.b.op_int(Op::Iadd, index, 1);
            let value = self.present_element(table, index, other, other);
            self.b.goto(done, &[index, value]);
            self.b.bind(other);
        }
        let found = self.next_by_routine(table, key, entry);
        self.b.goto(done, &found);
        self.b.bind(done).map_or_else(Vec::new, |values| values.to_vec())
    }

    fn next_by_routine(&mut self, table: Value, key: Value, entry: Slot) -> Vec<Value> {
        let entry = self.b.slot_address(entry);
        self.try_leaf_call(&NEXT, &[self.state, table, key, entry]);
        vec![self.load_slot(entry, 0), self.load_slot(entry, 1)]
    }
}
