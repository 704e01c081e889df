//! Access by keys that are computed: those of the hash part, and the index that extends a sequence.

use super::translator::Translator;
use crate::abi::{self, Event};
use crate::heap;
use crate::profile::Seen;
use crate::runtime::{FIND_HASHED_NODE, is_power_of_two, lacks_bits};
use crate::schema::*;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{Kind, KindSet, Op, Reason, Value};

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
        let likely = self.likely_key_kinds(key);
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
        self.get_absent(table, done, other);
    }

    /// Sends nil to `done` unless the table has a metatable, and goes on at `other`.
    fn get_absent(&mut self, table: Value, done: Label, other: Label) {
        let (metatable, nil) = (self.b.load(table, at::METATABLE), self.b.singleton(NIL));
        let may_inherit = self.saw(Seen::METATABLE);
        let inherits = if may_inherit { Otherwise::Goto(other) } else { Otherwise::Cold(other) };
        self.require_zero(metatable, inherits);
        self.b.goto(done, &[nil]);
        self.b.bind(other);
    }

    /// A float that is equal to an integer is the same key as that. Where keys have only been floats, this gives
    /// the integer if there is one.
    pub fn normal_key(&mut self, key: Value) -> Value {
        if self.b.kinds(key) != FLOAT.into() || !self.saw(Seen::VALUE | Seen::VACANT | Seen::HASHED)
        {
            return key;
        }
        let (fraction, integer) = (self.b.label(), self.b.op(Op::FloatToInt, &[key]));
        let back = self.b.op(Op::IntToFloat, &[integer]);
        let is_exact = self.b.op(Op::Feq, &[back, key]);
        let otherwise = self.exit_or(fraction, Reason::Range, false);
        self.b.require(is_exact, otherwise);
        let integer = self.b.boxed(INTEGER, integer);
        self.or_else(integer, fraction, |_| key)
    }

    pub fn likely_key_kinds(&self, key: Value) -> KindSet {
        let (likely, known) = (self.likely_kinds(key, 1), self.b.kinds(key));
        // `normal_key` has made an integer of the float, unless it had a fraction.
        if likely == FLOAT.into() && known == NUMBERS { known } else { likely }
    }

    /// The kind of key, other than a string, that the instruction mostly looks for in a hash part.
    fn hashed_kind(&self, key: Value) -> Option<Kind> {
        let mut seen =
            self.site().operands[1].ranked().map(|it| if it == FLOAT { INTEGER } else { it });
        let possible = self.b.kinds(key) & HASHED_KEYS;
        seen.find(|&kind| self.saw(Seen::HASHED) && possible.contains(kind))
    }

    /// The node of a key of this kind, or the dummy node, and its value.
    fn find_hashed(
        &mut self,
        table: Value,
        key: Value,
        kind: Kind,
        other: Label,
    ) -> (Value, Value) {
        let key = self.b.require_kind(key, kind, Otherwise::Goto(other));
        let payload = self.b.unboxed(key);
        let hash = if kind == INTEGER {
            payload
        } else {
            self.b.op_int(Op::Iand, payload, u32::MAX.into())
        };
        let (dummy, tag) = (self.dummy_node(), self.b.int(tag_of(kind).into()));
        let node = self.b.host_op(&FIND_HASHED_NODE, &[table, payload, hash, dummy, tag]);
        (node, self.b.load_value(node, at::FIELD, entry_kinds()))
    }

    /// Sends the value under an integer or an object to `done`. Any other case falls through.
    pub fn get_by_hash(&mut self, table: Value, key: Value, done: Label) {
        let Some(kind) = self.hashed_kind(key) else { return };
        let (absent, other) = (self.b.label(), self.b.label());
        let (_, entry) = self.find_hashed(table, key, kind, other);
        let value = self.b.require_kind(entry, non_nil(), Otherwise::Goto(absent));
        self.b.goto(done, &[value]);
        self.b.bind(absent);
        if kind == INTEGER {
            // The key may still be in the array, which can also reach past its limit.
            let is_size = lacks_bits(self.b, table, at::TABLE_LIMIT_FLAG, abi::LIMIT_IS_NOT_SIZE);
            self.b.require(is_size, Otherwise::Goto(other));
            let index = self.b.narrow(key, INTEGER.into());
            let (offset, limit) =
                (self.b.op_int(Op::Iadd, index, -1), self.b.load(table, at::ARRAY_LIMIT));
            let is_element = self.b.op(Op::Ult, &[offset, limit]);
            self.b.require_not(is_element, Otherwise::Cold(other));
        }
        self.get_absent(table, done, other);
    }

    /// Replaces the value under an integer or an object, and goes to `done`. Any other case falls through.
    pub fn set_by_hash(&mut self, table: Value, key: Value, value: Value, done: Label) {
        let Some(kind) = self.hashed_kind(key) else { return };
        let other = self.b.label();
        let (node, entry) = self.find_hashed(table, key, kind, other);
        self.b.require_kind(entry, non_nil(), Otherwise::Goto(other));
        self.store_entry(table, node, at::FIELD, value);
        self.b.goto(done, &[]);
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
