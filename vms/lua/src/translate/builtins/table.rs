//! The table library, for arrays that no metamethod answers for.

use super::{Results, Translator};
use crate::abi::Event;
use crate::flow::MAX_OPEN_RESULTS;
use crate::runtime::builtins::TableLib;
use crate::runtime::{INSERT, JOIN_ELEMENTS, MOVE, REMOVE, SET};
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Value};

/// The real `unpack` fails if the stack has no room, even for values that the caller drops.
const MAX_UNPACKED: i64 = 256;

impl Translator<'_, '_> {
    pub fn table_function(&mut self, function: TableLib, args: &[Value]) -> Option<Results> {
        let results = match (function, args) {
            (TableLib::Insert, &[table, value]) => {
                self.append(table, value);
                vec![]
            }
            (TableLib::Insert, &[table, position, value]) => {
                let (table, position) =
                    (self.first_argument(table, TABLE), self.integer_argument(position));
                self.try_leaf_call(&INSERT, &[self.state, table, position, value]);
                vec![]
            }
            (TableLib::Remove, &[table, ref position @ ..]) if position.len() <= 1 => {
                let table = self.first_argument(table, TABLE);
                let given = self.b.int(position.len() as i64);
                let position = position.first().map_or(given, |&it| self.integer_argument(it));
                let function = self.instruction().ra();
                let removed = self.b.slot_address(function);
                self.try_leaf_call(&REMOVE, &[self.state, table, given, position, removed]);
                vec![self.load_slot(removed, 0)]
            }
            (TableLib::Move, &[from, first, last, target, ref to @ ..]) => {
                let from = self.first_argument(from, TABLE);
                let to = to.first().map_or(from, |&to| self.require_argument(to, TABLE));
                let [first, last, target] =
                    [first, last, target].map(|it| self.integer_argument(it));
                self.try_leaf_call(&MOVE, &[self.state, from, first, last, target, to]);
                vec![to]
            }
            (TableLib::Concat, &[table, ref separator @ ..]) if separator.len() <= 1 => {
                return Some(self.join_elements(table, separator.first().copied()));
            }
            (TableLib::Unpack, &[table, ref bounds @ ..]) => self.unpack(table, bounds)?,
            _ => return None,
        };
        Some(results.into())
    }

    fn append(&mut self, table: Value, value: Value) {
        let table = self.first_argument(table, TABLE);
        for event in [Event::Len, Event::NewIndex] {
            self.require_no_metamethod(table, event);
        }
        let [past_limit, has_place, full, done] = [(); 4].map(|()| self.b.label());
        let border = self.border(table);
        let index = self.b.op_int(Op::Iadd, border, 1);
        let place = self.place_in_array(table, index, Otherwise::Goto(past_limit));
        self.b.goto(has_place, &[place]);
        self.b.bind(past_limit);
        let place = self.raise_limit(table, index, full);
        let place = self.b.join(has_place, place);
        self.store_entry(table, place, at::ELEMENT, value);
        self.b.goto(done, &[]);
        self.b.bind(full);
        self.try_leaf_call(&SET, &[self.state, table, index, value]);
        self.b.rejoin(done);
    }

    fn join_elements(&mut self, table: Value, separator: Option<Value>) -> Results {
        let table = self.first_argument(table, TABLE);
        let separator = match separator {
            Some(separator) => self.require_argument(separator, STRINGS),
            None => self.b.int(0),
        };
        self.require_no_metamethod(table, Event::Len);
        let args = [self.state, table, separator, self.b.int(1), self.border(table)];
        let joined = self.b.call_routine(&JOIN_ELEMENTS, &args);
        Results::string(self.new_string(joined))
    }

    fn unpack(&mut self, table: Value, bounds: &[Value]) -> Option<Vec<Value>> {
        if let Some(elements) = self.virtual_sequence(table).filter(|_| bounds.is_empty())
            && elements.len() <= MAX_OPEN_RESULTS as usize
        {
            return Some(elements);
        }
        let wanted = self.wanted_results()?;
        let table = self.first_argument(table, TABLE);
        self.require_no_metamethod(table, Event::Index);
        let first = match bounds.first() {
            Some(&first) => self.integer_argument(first),
            None => self.b.int(1),
        };
        let last = match bounds.get(1) {
            Some(&last) => self.integer_argument(last),
            None => {
                self.require_no_metamethod(table, Event::Len);
                self.border(table)
            }
        };
        // 0 <= skipped <= last <= limit
        let (skipped, limit) =
            (self.b.op_int(Op::Iadd, first, -1), self.b.load(table, at::ARRAY_LIMIT));
        let count = self.b.op(Op::Isub, &[last, skipped]);
        for (low, high) in [(skipped, last), (last, limit), (count, self.b.int(MAX_UNPACKED))] {
            let is_above = self.b.op(Op::Ult, &[high, low]);
            let is_in_order = self.b.not(is_above);
            self.guard(is_in_order, Reason::Range);
        }
        let array = self.b.load(table, at::ARRAY);
        let elements = self.slots_past(array, skipped);
        Some(self.take_list(elements, count, wanted, |this, elements, index| {
            let access = at::ELEMENT.plus((index * VALUE_SIZE) as i32);
            let entry = this.b.load_value(elements, access, entry_kinds());
            // An empty element has a variant of nil that no register may hold.
            let empty = this.b.label();
            let value = this.b.require_kind(entry, non_nil(), Otherwise::Goto(empty));
            this.or_nil(value, empty)
        }))
    }
}
