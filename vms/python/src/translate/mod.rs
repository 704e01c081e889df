//! Turns Python bytecode and its profile into a unit of IR.
//!
//! `unit` walks the instructions. Each gets *fast paths* (`instructions/`, `calls`) for the types that
//! its profile saw, behind guards. A failed guard takes a side exit, unless the profile or an earlier
//! exit has shown that it fails often. It then goes to the instruction's *general case* (`general`): a
//! call to the C routine that does what the interpreter would.
//!
//! Such a call is *reentrant*: it may run guest code, which can look at the frames and change any
//! object. So `frames` writes the frames back before it, and guards after it. A *leaf* call needs neither.
//!
//! A method that emits a case also ends its path: with `complete`, with an exit, or with `fall_back`,
//! which jumps to the general case. Until it has popped its operands, a case must have had no effect,
//! since the interpreter or the general case runs the instruction again from its start.

mod advice;
mod calls;
mod causes;
mod constants;
mod consumers;
mod continuation;
mod direct;
mod dispatch;
mod entry;
mod exceptions;
mod flow;
mod frame_place;
mod frames;
mod fusion;
mod general;
mod greenlets;
mod guards;
mod host_ops;
mod inline;
mod instructions;
mod native;
mod numbers;
mod partials;
mod plans;
mod prelude;
mod ref_counting;
mod references;
mod routines;
mod samplers;
pub mod schema;
mod shapes;
mod silent_raise;
mod symbols;
mod translator;
mod unit;

pub use consumers::{is_consumer, is_fusable};
pub use inline::is_inlinable;
pub use instructions::arith::has_fast_path;
pub use instructions::conversions::has_inline_conversion;
pub use instructions::loops::has_inline_iteration;
pub use unit::{Scope, unit};
