//! Lua values, and the header that all collectable objects share.

use super::handle::handle;
use crate::abi::{self, TValue};
use crate::schema::*;
use jitd_agent::ir::Kind;

handle!(
    /// Any collectable object.
    Object(abi::Header)
);

/// Declares a handle to one type of object, which converts to [`Object`] and to [`Value`].
macro_rules! object {
    ($name:ident($raw:ty)) => {
        super::handle::handle!($name($raw));

        impl From<$name> for super::value::Object {
            fn from(handle: $name) -> Self {
                Self::wrap(handle.pointer().cast()).expect("a handle is not null")
            }
        }

        impl From<$name> for super::value::Value {
            fn from(handle: $name) -> Self {
                super::value::Object::from(handle).as_value()
            }
        }
    };
}

pub(super) use object;

impl Object {
    /// # Safety
    ///
    /// An object that has not been freed is at `address`.
    pub unsafe fn at(address: usize) -> Option<Object> {
        Object::wrap(address as *mut _)
    }

    pub fn is_tracked(self) -> bool {
        self.raw().marked & abi::TRACKED != 0
    }

    pub fn is_white(self) -> bool {
        self.raw().marked & abi::WHITE_BITS != 0
    }

    /// Has the collector tell the JIT when it frees the object.
    pub fn mark_tracked(self) {
        self.update(|raw| raw.marked |= abi::TRACKED);
    }

    /// For a string: has C report writes to it as a key of a watched table.
    pub fn mark_watched_key(self) {
        self.update(|raw| raw.marked |= abi::WATCHED_KEY);
    }

    /// Gives nil for an object that no value can refer to, such as a prototype.
    pub fn as_value(self) -> Value {
        let kind = kind_of(self.raw().tt | abi::COLLECTABLE_BIT);
        Value { kind, payload: self.address() as u64 }
    }
}

/// A copy of a `TValue`. Two are equal if they have the same kind and bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    kind: Kind,
    payload: u64,
}

impl Value {
    pub const NIL: Value = Value { kind: NIL, payload: 0 };

    /// # Safety
    ///
    /// If the value is collectable, its object is alive.
    pub unsafe fn new(TValue { payload, tag }: TValue) -> Value {
        let kind = kind_of(tag);
        Value { kind, payload: if (FALSY | TRUE).contains(kind) { 0 } else { payload } }
    }

    pub fn integer(number: i64) -> Value {
        Value { kind: INTEGER, payload: number as u64 }
    }

    pub fn c_function(address: usize) -> Value {
        Value { kind: C_FUNCTION, payload: address as u64 }
    }

    pub fn kind(self) -> Kind {
        self.kind
    }

    pub fn payload(self) -> u64 {
        self.payload
    }

    pub fn to_float(self) -> Option<f64> {
        match self.kind {
            INTEGER => Some(self.payload as i64 as f64),
            FLOAT => Some(f64::from_bits(self.payload)),
            _ => None,
        }
    }

    /// The integer that a number is equal to.
    pub fn to_integer(self) -> Option<i64> {
        if self.kind == INTEGER {
            return Some(self.payload as i64);
        }
        let float = self.to_float()?;
        // The cast saturates, and no float is equal to the greatest integer.
        Some(float as i64).filter(|&integer| integer as f64 == float && integer != i64::MAX)
    }

    /// Null unless the value has this kind.
    pub(super) fn pointer<T>(self, kind: Kind) -> *mut T {
        if self.kind == kind { self.payload as *mut T } else { std::ptr::null_mut() }
    }

    pub fn as_object(self) -> Option<Object> {
        Object::wrap(self.payload as *mut _).filter(|_| COLLECTABLE.contains(self.kind))
    }
}
