//! Constants: those in the bytecode, and the fields and upvalues that are watched for changes.

use super::translator::Translator;
use crate::abi::TValue;
use crate::bytecode::Instruction;
use crate::heap::{self, Object, Str};
use crate::schema::*;
use jitd_agent::build::{Definition, Otherwise};
use jitd_agent::ir::{Repr, Symbol, Value};

fn describe(value: heap::Value) -> String {
    match (value.as_short_string(), value.as_closure()) {
        (Some(string), _) => format!("'{}'", string.to_text()),
        (_, Some(closure)) => format!("function at line {}", closure.proto().first_line()),
        _ => name_of(value.kind()).into(),
    }
}

impl Translator<'_, '_> {
    /// A constant of the current function, which keeps it alive.
    pub fn constant(&mut self, index: u32) -> Value {
        self.strong_constant(self.current().proto.constant(index))
    }

    /// The operand C, which is a constant if the flag k is set.
    pub fn constant_or_register(&mut self, i: Instruction) -> Value {
        if i.k() { self.constant(i.c()) } else { self.b.get(i.rc()) }
    }

    pub fn strong_constant(&mut self, value: heap::Value) -> Value {
        let payload = match repr_of(value.kind()) {
            Repr::Unit => return self.b.singleton(value.kind()),
            Repr::Float => self.b.float(f64::from_bits(value.payload())),
            _ if value.kind() == INTEGER => self.b.int(value.payload() as i64),
            _ => self.address(value.payload() as usize, || describe(value)),
        };
        self.b.boxed(value.kind(), payload)
    }

    /// The string is a constant of one of the unit's functions, or is never collected.
    pub fn string_constant(&mut self, string: Str) -> Value {
        self.strong_constant(string.into())
    }

    /// A constant that the code does not keep alive. The code is invalidated if it is freed.
    pub fn weak_constant(&mut self, value: heap::Value) -> Value {
        if let Some(object) = value.as_object() {
            self.b.object(self.jit.track(object), || describe(value));
        }
        self.strong_constant(value)
    }

    pub fn weak_address(&mut self, object: impl Into<Object>, name: &str) -> Value {
        let symbol = self.b.object(self.jit.track(object), || name.into());
        self.b.address_of(symbol)
    }

    pub fn address(&mut self, address: usize, name: impl FnOnce() -> String) -> Value {
        let symbol = self.b.symbol(address, name);
        self.b.address_of(symbol)
    }

    pub fn key_symbol(&mut self, key: Str) -> Symbol {
        self.b.symbol(key.address(), || format!("'{}'", key.to_text()))
    }

    /// The object or C function that `value` is known to be.
    pub fn known_object(&self, value: Value) -> Option<heap::Value> {
        let Definition::Boxed(kind, payload) = self.b.definition(self.b.unrefined(value)) else {
            return None;
        };
        let Definition::Address(symbol) = self.b.definition(payload) else { return None };
        let payload = self.b.address_bound_to(symbol) as u64;
        // SAFETY: the symbol was made from a live value during this translation.
        Some(unsafe { heap::Value::new(TValue { payload, tag: tag_of(kind) }) })
    }

    /// The short string that `value` is known to be.
    pub fn known_name(&self, value: Value) -> Option<Str> {
        self.known_object(value)?.as_short_string()
    }

    pub fn known_string(&self, value: Value) -> Option<Str> {
        self.known_object(value)?.as_string()
    }

    /// Guards that `value` is the object `expected`, and returns that as a constant.
    pub fn require_identity(
        &mut self,
        value: Value,
        expected: heap::Value,
        otherwise: Otherwise,
    ) -> Value {
        let value = self.b.require_kind(value, expected.kind(), otherwise);
        let constant = self.weak_constant(expected);
        self.require_equal([value, constant], otherwise);
        self.b.refine(value, constant);
        constant
    }

    pub fn known_table(&self, value: Value) -> Option<heap::Table> {
        self.known_object(value)?.as_table()
    }

    pub fn known_integer(&mut self, value: Value) -> Option<i64> {
        let payload = (self.b.kinds(value) == INTEGER.into()).then(|| self.b.unboxed(value))?;
        self.b.as_int(payload)
    }
}
