//! Folds fields, metatables and upvalues to constants, by watching them. See `state::watch`.
//!
//! Each method gives an answer that holds for as long as the code is valid, or none.

use super::translator::Translator;
use crate::abi::{self, Event};
use crate::heap::{self, Str, Table, Thread, Upvalue};

const MAX_WATCHED_CHAIN: usize = 16;
/// An open upvalue is a constant only if its owner is among so many outermost frames.
const MAX_OWNER_DEPTH: usize = 64;

impl Translator<'_, '_> {
    /// Watches one key of a table or, with no key, which metatable it has. Returns whether it
    /// could.
    pub fn watch(&mut self, table: Table, key: Option<Str>) -> bool {
        self.weak_address(table, "watched table");
        let started = self.jit.watches.start(self.b, table.address(), key);
        if started {
            table.mark_watched();
        }
        started
    }

    /// The value of `metatable.__index[key]`.
    pub fn watched_inherited(&mut self, metatable: Table, key: Str) -> Option<heap::Value> {
        let index = self.jit.global.event_name(Event::Index);
        let holder =
            metatable.field(index).as_table().filter(|_| self.watch(metatable, Some(index)))?;
        self.watched_field(holder, key)
    }

    /// The value of `table[key]`, through any `__index` tables.
    pub fn watched_field(&mut self, mut table: Table, key: Str) -> Option<heap::Value> {
        let index = self.jit.global.event_name(Event::Index);
        for _ in 0..MAX_WATCHED_CHAIN {
            let value = self.watch(table, Some(key)).then(|| table.field(key))?;
            if value != heap::Value::NIL {
                return Some(value);
            }
            let Some(metatable) = self.watch(table, None).then(|| table.metatable())? else {
                return Some(value);
            };
            match self.watch(metatable, Some(index)).then(|| metatable.field(index))? {
                heap::Value::NIL => return Some(value),
                handler => table = handler.as_table()?,
            }
        }
        None
    }

    pub fn watched_string_method(&mut self, key: Str) -> Option<heap::Value> {
        let (metatable, place) = self.jit.global.metatable_of_type(abi::LUA_TSTRING);
        let is_watched = self.jit.watches.start(self.b, place, None);
        self.watched_inherited(metatable.filter(|_| is_watched)?, key)
    }

    pub fn watched_upvalue(&mut self, upvalue: Upvalue) -> Option<heap::Value> {
        // Only stores through the upvalue are reported. While it is open, the function that owns
        // the variable can write it as a plain register, and so can a virtual closure.
        let is_settled = upvalue.open_slot().is_none_or(|place| {
            let threads = [self.thread, Thread::main(self.jit.global)];
            let owner =
                threads.into_iter().find_map(|thread| thread.owner_of(place, MAX_OWNER_DEPTH));
            owner.is_some_and(|(proto, slot)| {
                !self.jit.record(proto, || None).flow(proto).is_written_while_shared(slot)
                    && !crate::flow::is_assigned_by_child(proto, slot)
            })
        });
        if upvalue.watch() == abi::UPVALUE_WRITTEN || !is_settled {
            return None;
        }
        self.weak_address(upvalue, "upvalue");
        upvalue.set_watch(abi::UPVALUE_CONSTANT);
        self.jit.watches.start(self.b, upvalue.address(), None).then(|| upvalue.value())
    }

    /// Whether the metatable of strings has no such field.
    pub fn strings_lack(&mut self, field: Str) -> bool {
        let (metatable, place) = self.jit.global.metatable_of_type(abi::LUA_TSTRING);
        self.jit.watches.start(self.b, place, None)
            && metatable.is_none_or(|table| {
                table.field(field) == heap::Value::NIL && self.watch(table, Some(field))
            })
    }

    pub fn watch_numbers_lack_metatable(&mut self) -> bool {
        let (metatable, place) = self.jit.global.metatable_of_type(abi::LUA_TNUMBER);
        metatable.is_none() && self.jit.watches.start(self.b, place, None)
    }
}
