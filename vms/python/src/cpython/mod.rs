//! Typed, safe access to CPython's objects and frames, over the raw offsets in [`crate::abi`].
//!
//! The profiler and the translator inspect live objects all the time. To do that through counted
//! references would be slow, and dropping one could run a finalizer in the middle of a compile. So
//! they use *handles*, which are bare addresses with a type.
//!
//! A handle owns no reference. It is made from an object that is alive, and is valid only while the
//! GIL is held and no guest code has run since. Every safe method in this folder rests on that.

mod builtins;
mod class;
mod code;
mod frame;
mod handles;
pub mod heap;
mod layout;
pub mod lookup;
mod memory;
mod native;
mod object;
mod packed;
pub mod runtime;

pub use builtins::{Builtin, Method};
pub use class::Found;
pub use frame::Thread;
pub use handles::{Class, Code, Dict, Frame, Object, PyFunction, TypeTag};
pub use layout::{
    Field, GeneratorState, Layout, MAX_VIRTUAL_KEYS, Phase, Place, inline_indices,
    value_in_small_table,
};
pub use lookup::Dependencies;
pub use native::{Convention, Native, native_name};
pub use object::Strong;
pub use packed::{Container, Packed};
