//! Lua closures, and the upvalues through which they share variables.

use super::handle::items;
use super::{
    proto::Proto,
    value::{Value, object},
};
use crate::abi::{self, TValue};
use crate::schema::FUNCTION;

object!(Closure(abi::LClosure));
object!(Upvalue(abi::UpVal));

impl Value {
    pub fn as_closure(self) -> Option<Closure> {
        Closure::wrap(self.pointer(FUNCTION))
    }
}

impl Closure {
    pub fn proto(self) -> Proto {
        Proto::wrap(self.raw().p).expect("a closure that Lua code can see has a prototype")
    }

    pub fn upvalue(self, index: u32) -> Option<Upvalue> {
        // SAFETY: a closure's upvalues follow its header.
        let upvalues = unsafe {
            items((&raw const (*self.pointer()).upvals).cast(), self.raw().nupvalues.into())
        };
        Upvalue::wrap(*upvalues.get(index as usize)?)
    }
}

impl Upvalue {
    pub fn value(self) -> Value {
        // SAFETY: a live upvalue points to a live value.
        unsafe { Value::new(*self.raw().v) }
    }

    /// The stack slot that it points to, unless it is closed.
    pub fn open_slot(self) -> Option<*mut TValue> {
        Some(self.raw().v).filter(|&place| !std::ptr::eq(place, &self.raw().closed))
    }

    pub fn watch(self) -> u8 {
        self.raw().watch
    }

    pub fn set_watch(self, watch: u8) {
        self.update(|raw| raw.watch = watch);
    }
}
