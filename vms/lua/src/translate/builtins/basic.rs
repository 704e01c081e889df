//! The basic library, apart from iteration.

use super::{Results, Translator};
use crate::abi::{self, Name};
use crate::deopt::Top;
use crate::runtime::builtins::Basic;
use crate::runtime::{RAW_EQUAL, RAW_GET, RAW_SET, SET_METATABLE, TO_NUMBER, TO_STRING};
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Kind, KindSet, Op, Reason, Value};

impl Translator<'_, '_> {
    pub fn basic_function(&mut self, function: Basic, args: &[Value]) -> Option<Results> {
        let result = match (function, args) {
            (Basic::Assert, &[condition, ref rest @ ..]) => {
                let condition = self.raise_if_assertion_fails(condition, rest);
                let condition = self.require_argument(condition, value_kinds() - FALSY);
                return Some([&[condition], rest].concat().into());
            }
            (Basic::Select, &[selector, ref rest @ ..]) => return self.select(selector, rest),
            (Basic::ToString, &[value]) => return self.convert_to_string(value),
            (Basic::ToNumber, &[value]) => self.convert_to_number(value),
            (Basic::Type, &[value]) => return Some(Results::string(self.type_name(value))),
            (Basic::GetMetatable, &[table]) => return Some(self.get_metatable(table)),
            (Basic::SetMetatable, &[table, metatable]) => {
                return Some(self.set_metatable(table, metatable));
            }
            (Basic::RawGet, &[table, key]) => self.raw_get(table, key),
            (Basic::RawSet, &[table, key, value]) => {
                let table = self.first_argument(table, TABLE);
                self.try_leaf_call(&RAW_SET, &[self.state, table, key, value]);
                table
            }
            (Basic::RawEqual, &[left, right]) => {
                let answer = self.b.call_routine(&RAW_EQUAL, &[left, right]);
                let are_equal = self.b.op_int(Op::Ieq, answer, 1);
                self.boolean(are_equal)
            }
            (Basic::RawLen, &[table]) => {
                let table = self.first_argument(table, TABLE);
                self.border(table)
            }
            _ => return None,
        };
        Some(result.into())
    }

    fn type_name(&mut self, value: Value) -> Value {
        let global = self.jit.global;
        let name_of = |kind: Kind| global.type_name(tag_of(kind) & abi::TYPE_BITS);
        if let Some(expected) = self.only_compared_with() {
            let kinds: KindSet =
                value_kinds().iter().filter(|&it| name_of(it) == expected).collect();
            let has_type = self.b.is_kind(value, kinds);
            return self.placeholder(has_type, expected);
        }
        let value = self.speculate_operand(value, 1);
        let mut names = self.b.kinds(value).iter().map(name_of);
        if let Some(name) = names.next().filter(|&first| names.all(|name| name == first)) {
            return self.string_constant(name);
        }
        // The IR does not show a value's tag, but the value's own slot does.
        let place = self.pass_in_slots(self.instruction().ra() + 1, &[value]);
        let tag = self.b.load(place, at::SLOT_TAG);
        let index = self.b.op_int(Op::Iand, tag, abi::TYPE_BITS.into());
        self.fixed_string(at::NAMES, index)
    }

    fn convert_to_number(&mut self, value: Value) -> Value {
        let likely = self.likely_kinds(value, 1);
        let kinds = if likely.is_within(NUMBERS) { NUMBERS } else { STRINGS | NUMBERS };
        let (value, function) = (self.guard_operand(value, 1, kinds), self.instruction().ra());
        let is_string = self.b.label();
        let number = self.b.require_kind(value, NUMBERS, Otherwise::Goto(is_string));
        self.or_else(number, is_string, |this| {
            let (string, result) = (this.b.narrow(value, STRINGS), this.b.slot_address(function));
            this.b.call_routine(&TO_NUMBER, &[string, result]);
            this.b.load_value(result, at::SLOT, NUMBERS | NIL)
        })
    }

    fn convert_to_string(&mut self, value: Value) -> Option<Results> {
        let likely = self.likely_kinds(value, 1);
        if likely.is_within(STRINGS) && self.strings_lack(self.jit.global.name(Name::ToString)) {
            return Some(Results::string(self.guard_operand(value, 1, STRINGS)));
        }
        likely.intersects(STRINGS | NUMBERS).then(|| {
            let value = self.guard_operand(value, 1, STRINGS | NUMBERS);
            let string = self.b.call_routine(&TO_STRING, &[self.state, value]);
            Results::string(self.new_string(string))
        })
    }

    /// Returns the table's metatable or nil, and goes on only if that has no such `field`.
    pub fn metatable_without(&mut self, table: Value, field: Name) -> Value {
        let plain = self.b.label();
        let metatable = match self.virtual_table(table).map(|table| table.metatable()) {
            Some(None) => return self.b.singleton(NIL),
            Some(Some(metatable)) => metatable,
            None => {
                let address = self.b.load(table, at::METATABLE);
                let address = self.require_non_null(address, Otherwise::Goto(plain));
                self.b.boxed(TABLE, address)
            }
        };
        let key = self.string_constant(self.jit.global.name(field));
        let found = self.raw_field(metatable, key);
        let otherwise = self.b.otherwise(Reason::Override);
        self.b.require_kind(found, NIL, otherwise);
        self.or_nil(metatable, plain)
    }

    fn get_metatable(&mut self, table: Value) -> Results {
        let table = self.guard_operand(table, 1, TABLE);
        Results::after_metafield(vec![self.metatable_without(table, Name::Metatable)])
    }

    fn set_metatable(&mut self, table: Value, metatable: Value) -> Results {
        let (table, metatable) =
            (self.first_argument(table, TABLE), self.require_argument(metatable, TABLE));
        if self.set_virtual_metatable(table, metatable) {
            return table.into();
        }
        self.try_leaf_call(&SET_METATABLE, &[self.state, table, metatable]);
        Results::after_metafield(vec![table])
    }

    fn raw_get(&mut self, table: Value, key: Value) -> Value {
        let (table, other) = (self.first_argument(table, TABLE), self.b.label());
        if self.virtual_table(table).is_some_and(|table| table.metatable().is_none())
            && let Some(value) = self.get_virtual(table, key)
        {
            return value;
        }
        let name = self.b.require_kind(key, STRING, Otherwise::Goto(other));
        let value = self.raw_field(table, name);
        self.or_else(value, other, |this| {
            let found = this.b.call_routine(&RAW_GET, &[this.state, table, key]);
            this.b.load_value(found, at::ANY_VALUE, value_kinds())
        })
    }

    fn asks_for_count(&self, selector: Value) -> bool {
        self.known_name(selector).is_some_and(|text| text.bytes().starts_with(b"#"))
    }

    fn select(&mut self, selector: Value, list: &[Value]) -> Option<Results> {
        let count = list.len() as i64;
        if self.asks_for_count(selector) {
            return Some(self.b.int(count).into());
        }
        let skipped = match self.known_integer(selector) {
            Some(position @ 1..) => count.min(position - 1),
            Some(position) if (-count..0).contains(&position) => count + position,
            _ => {
                self.wanted_results()?;
                let first = self.instruction().ra() + 2;
                self.pass_in_slots(first, list);
                return self.select_from(selector, Top::At(first + count as u32));
            }
        };
        Some(list[skipped as usize..].to_vec().into())
    }

    /// `select` with a number of arguments that is only known at run time. They end at `end`.
    pub fn select_from_stack(&mut self, end: Top) -> Option<Results> {
        let first = self.instruction().ra() + 1;
        let selector = self.b.get(first);
        if !self.asks_for_count(selector) {
            self.wanted_results()?;
            self.b.write_out();
        }
        let bounds = [self.b.slot_address(first), self.top_address(end)];
        let has_selector = self.b.op(Op::Ult, &bounds);
        self.guard(has_selector, Reason::Range);
        self.select_from(selector, end)
    }

    fn select_from(&mut self, selector: Value, end: Top) -> Option<Results> {
        let first = self.instruction().ra() + 2;
        let (first, end) = (self.b.slot_address(first), self.top_address(end));
        let bytes = self.b.op(Op::Isub, &[end, first]);
        let count = self.b.op_int(Op::Sar, bytes, VALUE_SIZE.ilog2().into());
        if self.asks_for_count(selector) {
            return Some(count.into());
        }
        let (wanted, position) = (self.wanted_results()?, self.integer_argument(selector));
        let is_positive = self.is_positive(position);
        self.guard(is_positive, Reason::Range);
        let skipped = self.b.op_int(Op::Iadd, position, -1);
        let skipped = self.lesser(skipped, count);
        let (first, count) =
            (self.slots_past(first, skipped), self.b.op(Op::Isub, &[count, skipped]));
        Some(self.take_slots(first, count, wanted).into())
    }
}
