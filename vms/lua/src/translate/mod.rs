//! Turns Lua bytecode and its profile into a unit.
//!
//! Each instruction has a fast path for what the profile saw. Where that path's conditions fail,
//! control either exits or, if the profile or an earlier exit showed the need, goes to the
//! instruction's general case, which is a call into the runtime with the frames written out.

mod advice;
mod arith;
mod builtins;
mod calls;
mod compare;
mod constants;
mod dispatch;
mod emit;
mod fields;
mod frames;
mod general;
mod inline;
mod keys;
mod loops;
mod metamethods;
mod meter;
mod pacing;
mod returns;
mod shapes;
mod slots;
mod speculate;
mod strings;
mod tables;
mod translator;
mod upvalues;
mod varargs;
mod virtual_tables;
mod watches;

pub use dispatch::unit;
