//! Handles on CPython's objects and frames.
//!
//! A handle has no count. It is made from something that is alive, and is used only while the GIL
//! is held and no guest code has run since. All the methods here rest on that.

pub mod builtins;
mod class;
mod code;
mod frame;
pub mod layout;
pub mod lookup;
mod object;
pub mod packed;

pub use class::Class;
pub use code::{Code, PyFunction};
pub use frame::{Frame, Thread};
pub use object::{Dict, Object, Strong, TypeTag};

/// # Safety
///
/// There is a `T` at that offset from the address.
unsafe fn read<T>(address: usize, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address.wrapping_add(offset) as *const T).read() }
}

/// # Safety
///
/// There is a place for a `T` at that offset from the address.
pub unsafe fn write<T>(address: usize, offset: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { (address.wrapping_add(offset) as *mut T).write(value) }
}

/// Methods that read a field each. The type's invariant says that the field is there.
macro_rules! fields {
    ($($(#[$doc:meta])* $visibility:vis $name:ident: $type:ty = $offset:ident;)*) => {$(
        $(#[$doc])*
        $visibility fn $name(self) -> $type {
            // SAFETY: the handle is to a live structure, whose layout has this field.
            unsafe { $crate::cpython::read(self.address(), $crate::abi::$offset) }
        }
    )*};
}

/// An object that is known to be of one class.
macro_rules! subtype {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(super) $crate::cpython::Object);

        impl std::ops::Deref for $name {
            type Target = $crate::cpython::Object;
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
}

use {fields, subtype};
