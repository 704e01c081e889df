//! Constants: those in the bytecode, and the fields and upvalues that are watched for changes.

use super::Translator;
use crate::abi::{self, Event, TValue};
use crate::bytecode::Instruction;
use crate::heap::Thread;
use crate::heap::{self, Object, Str, Table, Upvalue};
use crate::schema::*;
use jitd_agent::build::Definition;
use jitd_agent::ir::{Repr, Symbol, Value};

const MAX_WATCHED_CHAIN: usize = 16;
/// An open upvalue is a constant only if its owner is among so many outermost frames.
const MAX_OWNER_DEPTH: usize = 64;

fn describe(value: heap::Value) -> String {
    match (value.as_short_string(), value.as_closure()) {
        (Some(string), _) => format!("'{}'", string.to_text()),
        (_, Some(closure)) => format!("function at line {}", closure.proto().first_line()),
        _ => name_of(value.kind()).into(),
    }
}

impl Translator<'_, '_> {
    /// A constant of the current function, which keeps it alive.
    pub(super) fn constant(&mut self, index: u32) -> Value {
        self.strong_constant(self.current().proto.constant(index))
    }

    /// The operand C, which is a constant or a register.
    pub(super) fn constant_or_register(&mut self, i: Instruction) -> Value {
        if i.k() { self.constant(i.c()) } else { self.b.get(i.rc()) }
    }

    pub(super) fn strong_constant(&mut self, value: heap::Value) -> Value {
        let payload = match repr_of(value.kind()) {
            Repr::Unit => return self.b.singleton(value.kind()),
            Repr::Float => self.b.float(f64::from_bits(value.payload())),
            _ if value.kind() == INTEGER => self.b.int(value.payload() as i64),
            _ => self.address(value.payload() as usize, || describe(value)),
        };
        self.b.boxed(value.kind(), payload)
    }

    /// A value that the code does not keep alive, and is invalidated by the death of.
    pub(super) fn weak_constant(&mut self, value: heap::Value) -> Value {
        if let Some(object) = value.as_object() {
            self.b.object(self.jit.remember(object), || describe(value));
        }
        self.strong_constant(value)
    }

    pub(super) fn weak_address(&mut self, object: impl Into<Object>, name: &str) -> Value {
        let symbol = self.b.object(self.jit.remember(object), || name.into());
        self.b.address_of(symbol)
    }

    pub(super) fn address(&mut self, address: usize, name: impl FnOnce() -> String) -> Value {
        let symbol = self.b.symbol(address, name);
        self.b.address_of(symbol)
    }

    pub(super) fn key_symbol(&mut self, key: Str) -> Symbol {
        self.b.symbol(key.address(), || format!("'{}'", key.to_text()))
    }

    /// The object or C function that `value` is known to be.
    pub(super) fn known_object(&self, value: Value) -> Option<heap::Value> {
        let Definition::Boxed(kind, payload) = self.b.definition(self.b.unrefined(value)) else {
            return None;
        };
        let Definition::Address(symbol) = self.b.definition(payload) else { return None };
        let payload = self.b.address_bound_to(symbol) as u64;
        // SAFETY: the symbol was made from a live value during this translation.
        Some(unsafe { heap::Value::new(TValue { payload, tag: tag_of(kind) }) })
    }

    pub(super) fn known_integer(&mut self, value: Value) -> Option<i64> {
        let payload = (self.b.kinds(value) == INTEGER.into()).then(|| self.b.unboxed(value))?;
        self.b.as_int(payload)
    }

    /// Watches one key of a table, or with none, which metatable it has.
    pub(super) fn watch(&mut self, table: Table, key: Option<Str>) -> bool {
        self.weak_address(table, "watched table");
        let started = self.jit.watches.start(self.b, table.address(), key);
        if started {
            table.mark_watched();
        }
        started
    }

    /// What `metatable.__index[key]` is and will be, for as long as the code is valid.
    pub(super) fn watched_inherited(&mut self, metatable: Table, key: Str) -> Option<heap::Value> {
        let index = self.jit.global.event_name(Event::Index);
        let holder =
            metatable.field(index).as_table().filter(|_| self.watch(metatable, Some(index)))?;
        self.watched_field(holder, key)
    }

    /// Likewise for `table[key]`, through any `__index` tables.
    pub(super) fn watched_field(&mut self, mut table: Table, key: Str) -> Option<heap::Value> {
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

    pub(super) fn watched_string_method(&mut self, key: Str) -> Option<heap::Value> {
        let (metatable, place) = self.jit.global.metatable_of_type(abi::LUA_TSTRING);
        self.jit.watches.start(self.b, place, None).then_some(())?;
        self.watched_inherited(metatable?, key)
    }

    pub(super) fn watched_upvalue(&mut self, upvalue: Upvalue) -> Option<heap::Value> {
        // Stores through the upvalue are reported, but its owner writes it as a plain register,
        // and so does a closure that has not been made.
        let is_settled = upvalue.open_slot().is_none_or(|place| {
            let threads = [self.thread, Thread::main(self.jit.global)];
            let owner =
                threads.into_iter().find_map(|thread| thread.owner_of(place, MAX_OWNER_DEPTH));
            owner.is_some_and(|(proto, slot)| {
                !self.jit.prototype(proto, || None).flow(proto).is_written_while_shared(slot)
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
}
