//! The names that nearly every file with methods of [`Translator`] needs.

pub use super::schema::{at, private};
pub use super::translator::Translator;
pub use crate::cpython::{
    Class, Code, Dependencies, Dict, Frame, Layout, Object, TypeTag, runtime,
};
pub use crate::jit::Seen;
pub use jitd_agent::build::Otherwise;
pub use jitd_agent::ir::{Access, Op, Pc, Reason, Slot, Value, Width};
