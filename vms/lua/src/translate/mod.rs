//! Turns Lua bytecode and its profile into a unit of IR. Start reading at `dispatch`.
//!
//! Each instruction gets a fast path for what its profile saw, behind guards. A failed guard is a
//! side exit, and the interpreter runs the instruction again. If the profile or earlier exits show
//! that a guard does fail, it jumps to the instruction's general case instead, which is a call into
//! C. `speculate` makes that choice, and `general` emits that call.
//!
//! So that it can be run again, an instruction does nothing that the program can see before its
//! last guard. Methods named `require_…` and `guard…` go on only where their condition holds.

mod advice;
mod arith;
mod builtins;
mod callees;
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
mod pcall;
mod quick_exits;
mod returns;
mod shapes;
mod slots;
mod sole_receivers;
mod speculate;
mod strings;
mod tables;
mod translator;
mod upvalues;
mod varargs;
mod virtual_tables;
mod watches;

pub use dispatch::unit;
