//! Attributes of any class, through the table in `csrc/attribute_cache.c`.
//!
//! This lies between a site's tests for its usual classes and its general case. It is one leaf call,
//! and depends on no class, so it serves megamorphic sites, classes that keep changing, `getattr` and
//! `hasattr` alike.

use crate::abi::{ABSENT, IS_UNBOUND};
use crate::bytecode::Opcode::{LOAD_ATTR, STORE_ATTR};
use crate::cpython::lookup::{self, Store};
use crate::translate::prelude::*;
use crate::translate::routines::{TRY_ATTRIBUTE, TRY_STORE_ATTRIBUTE};

impl Translator<'_, '_> {
    /// Tries the cache before an instruction's general case. The path goes on if that is still needed.
    pub fn try_attribute_cache(&mut self) {
        if !matches!(self.i().op, LOAD_ATTR | STORE_ATTR) || !self.site().saw(Seen::CACHED) {
            return;
        }
        let missed = self.b.label();
        let on_miss = match self.site().is_always_cached() && self.b.may_speculate(Reason::Override)
        {
            true => Otherwise::Exit(Reason::Override),
            false => Otherwise::Goto(missed),
        };
        match self.i().op {
            LOAD_ATTR => self.load_cached(on_miss),
            _ => self.store_cached(on_miss),
        }
        self.b.bind(missed);
    }

    fn is_unbound(&mut self, found: Value) -> Value {
        let mark = self.b.op_int(Op::Iand, found, IS_UNBOUND as i64);
        self.test(mark, Op::Ieq, IS_UNBOUND as i64)
    }

    /// Guards that the cache has found a value, and no method that would have to be bound.
    fn require_value(&mut self, found: Value, on_miss: Otherwise) -> Value {
        let tag = self.b.op_int(Op::Iand, found, (ABSENT | IS_UNBOUND) as i64);
        self.require_op(tag, Op::Ieq, 0, on_miss);
        let is_known = self.test(0, Op::Ult, found);
        let address = self.require_for(found, is_known, on_miss);
        self.object_at(address)
    }

    fn load_cached(&mut self, on_miss: Otherwise) {
        let (owner, name) = (self.operand(0), self.address_of(self.name()));
        let found = self.b.call_routine(&TRY_ATTRIBUTE, &[owner, name]);
        if self.i().pushed == 2 {
            let (other, is_unbound) = (self.b.label(), self.is_unbound(found));
            let has_values = self.site().saw(Seen::CALLS_VALUE);
            let otherwise = if has_values { Otherwise::Goto(other) } else { on_miss };
            let marked = self.require_for(found, is_unbound, otherwise);
            let address = self.b.op_int(Op::Ixor, marked, IS_UNBOUND as i64);
            let (method, owner) = (self.object_at(address), self.operand(0));
            self.complete(&[method, owner]);
            if self.b.bind(other).is_none() {
                return;
            }
        }
        let value = self.require_value(found, on_miss);
        self.complete_with_attribute(value, None);
    }

    fn store_cached(&mut self, on_miss: Otherwise) {
        let (value, owner, name) = (self.operand(0), self.operand(1), self.address_of(self.name()));
        self.store_by_name([owner, name, value], false, on_miss);
        self.complete(&[]);
    }

    fn store_by_name(
        &mut self,
        [owner, name, value]: [Value; 3],
        is_generic: bool,
        on_miss: Otherwise,
    ) {
        let is_generic = self.b.int(is_generic.into());
        let old = self.b.call_routine(&TRY_STORE_ATTRIBUTE, &[owner, name, value, is_generic]);
        self.require_unequal(old, 0, on_miss);
        let old = self.any_value(old);
        self.b.own(old);
    }

    /// `setattr`, or with `is_generic` `object.__setattr__`.
    pub fn set_attribute(&mut self, args @ [owner, name, value]: [Value; 3], is_generic: bool) {
        self.require_class(name, Class::str(), Reason::Override);
        let known = self.parts_of(owner).and_then(|it| it.0.class()).zip(self.constant_of(name));
        let resolve =
            if is_generic { lookup::resolve_generic_store } else { lookup::resolve_store };
        let store = known.and_then(|(class, name)| resolve(class, name, self));
        if !matches!(store, Some(Store::Field(place)) if self.store_virtual_field(owner, place, value))
        {
            let on_miss = self.b.otherwise(Reason::Override);
            self.store_by_name(args, is_generic, on_miss);
        }
        let none = self.constant(Object::none());
        self.complete(&[none]);
    }

    /// None if the path has ended in the general case, since the site's attributes are not for the cache.
    fn search_by_name(&mut self, owner: Value, name: Value) -> Option<Value> {
        if self.site().saw(Seen::UNUSUAL) {
            self.b.fall_back();
            return None;
        }
        self.require_class(name, Class::str(), Reason::Override);
        self.b.is_reachable().then(|| self.b.call_routine(&TRY_ATTRIBUTE, &[owner, name]))
    }

    /// `getattr`. The default is the last operand.
    pub fn get_attribute_or(&mut self, owner: Value, name: Value, has_default: bool) {
        let Some(found) = self.search_by_name(owner, name) else { return };
        let missing = self.b.label();
        if has_default {
            self.require_unequal(found, ABSENT as i64, Otherwise::Goto(missing));
        }
        let on_miss = self.b.otherwise(Reason::Override);
        let value = self.require_value(found, on_miss);
        self.complete(&[value]);
        if self.b.bind(missing).is_some() {
            let default = self.operand(self.i().popped - 1);
            self.complete(&[default]);
        }
    }

    pub fn has_attribute(&mut self, owner: Value, name: Value) {
        let Some(found) = self.search_by_name(owner, name) else { return };
        self.require_unequal(found, 0, Reason::Override);
        let is_missing = self.test(found, Op::Ieq, ABSENT as i64);
        self.complete_with_equality(true, is_missing);
    }
}
