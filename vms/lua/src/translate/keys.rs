//! Access by keys that are computed: short strings, and the index that extends a sequence.

use super::translator::Translator;
use crate::abi::{self, Event};
use crate::heap;
use crate::profile::Seen;
use crate::runtime::{is_power_of_two, lacks_bits};
use crate::schema::*;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{KindSet, Op, Value};

impl Translator<'_, '_> {
    /// The node of a short string, and its value, which is not nil.
    fn find_entry(&mut self, table: Value, key: Value, absent: Label) -> (Value, Value) {
        let (hash, absent) = (self.b.load(key, at::HASH), Otherwise::Goto(absent));
        let node = self.search_nodes(table, key, hash);
        let entry = self.b.load_value(node, at::FIELD, entry_kinds());
        (node, self.b.require_kind(entry, non_nil(), absent))
    }

    /// The value that the table itself has under a short string, or nil.
    pub fn raw_field(&mut self, table: Value, key: Value) -> Value {
        let nil = self.b.singleton(NIL);
        if let Some(name) = self.known_name(key) {
            if let Some(table) = self.virtual_table(table) {
                return table.field(name).map_or(nil, |value| self.b.narrow(value, non_nil()));
            }
            if let Some(known) = self.known_table(table)
                && known.field(name) == heap::Value::NIL
                && self.watch(known, Some(name))
            {
                return nil;
            }
        }
        let absent = self.b.label();
        let (_, value) = self.find_entry(table, key, absent);
        self.or_else(value, absent, |_| nil)
    }

    /// Where keys that lack `kinds` go. It is none if a fast path for `kinds` is of no use here.
    fn split_on_key(&self, key: Value, kinds: KindSet, other: Label) -> Option<Otherwise> {
        let likely = self.likely_kinds(key, 1);
        let is_name = self.known_object(key).is_some_and(|key| key.kind() == STRING);
        (likely.intersects(kinds) && !is_name).then_some(match likely.is_within(kinds) {
            true => Otherwise::Cold(other),
            false => Otherwise::Goto(other),
        })
    }

    /// Sends the value under a short string to `done`. Any other case falls through.
    pub fn get_by_string(&mut self, table: Value, key: Value, done: Label) {
        let (absent, other) = (self.b.label(), self.b.label());
        let Some(otherwise) = self.split_on_key(key, STRING.into(), other) else { return };
        let key = self.b.require_kind(key, STRING, otherwise);
        let (_, value) = self.find_entry(table, key, absent);
        self.b.goto(done, &[value]);
        self.b.bind(absent);
        let (metatable, nil) = (self.b.load(table, at::METATABLE), self.b.singleton(NIL));
        let inherits = if self.saw(Seen::METATABLE) { Otherwise::Goto(other) } else { otherwise };
        self.require_zero(metatable, inherits);
        self.b.goto(done, &[nil]);
        self.b.bind(other);
    }

    /// Replaces the value under a short string and goes to `done`. Any other case falls through.
    pub fn set_by_string(&mut self, table: Value, key: Value, value: Value, done: Label) {
        let other = self.b.label();
        let otherwise = self.split_on_key(key, STRING.into(), other);
        let Some(otherwise) = otherwise.filter(|_| self.saw(Seen::VALUE)) else { return };
        let key = self.b.require_kind(key, STRING, otherwise);
        let is_unwatched = lacks_bits(self.b, table, at::TABLE_WATCH, abi::WATCHED);
        self.b.require(is_unwatched, otherwise);
        let (node, _) = self.find_entry(table, key, other);
        self.store_entry(table, node, at::FIELD, value);
        self.b.goto(done, &[]);
        self.b.bind(other);
    }

    /// Stores just past `alimit`, if the array has room, and goes to `done`. Otherwise it falls
    /// through.
    pub fn extend_sequence(&mut self, table: Value, key: Value, value: Value, done: Label) {
        let other = self.b.label();
        let may_extend = self.saw(Seen::NO_PLACE) && !self.saw(Seen::HANDLER);
        let otherwise = self.split_on_key(key, INTEGER.into(), other);
        let Some(otherwise) = otherwise.filter(|_| may_extend) else { return };
        let index = self.b.require_kind(key, INTEGER, otherwise);
        self.require_no_metamethod(table, Event::NewIndex);
        let place = self.raise_limit(table, index, other);
        self.store_entry(table, place, at::ELEMENT, value);
        self.b.goto(done, &[]);
        self.b.bind(other);
    }

    /// Raises `alimit` by one to `index`, as `luaH_getint` would, and returns that element's place.
    pub fn raise_limit(&mut self, table: Value, index: Value, other: Label) -> Value {
        let (limit, other) = (self.b.load(table, at::ARRAY_LIMIT), Otherwise::Goto(other));
        let before = self.b.op_int(Op::Iadd, index, -1);
        self.require_equal([before, limit], other);
        let is_full = lacks_bits(self.b, table, at::TABLE_LIMIT_FLAG, abi::LIMIT_IS_NOT_SIZE);
        self.b.require_not(is_full, other);
        let is_size = is_power_of_two(self.b, limit);
        self.b.require_not(is_size, other);
        self.b.store(table, at::ARRAY_LIMIT, index);
        let array = self.b.load(table, at::ARRAY);
        self.slots_past(array, limit)
    }
}
