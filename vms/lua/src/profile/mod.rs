//! Records what each instruction sees, so that the translator knows what to speculate on.
//!
//! A profiled frame keeps Lua's `trap` flag set, so the interpreter stops before each of its
//! instructions, and other frames pay nothing. Each stop records the outcome of the instruction that
//! ran last, and the operands of the next. A profile names objects only by weak handles.

mod facts;
mod profiler;

pub use facts::{KeyPosition, Seen};
pub use profiler::{record, record_outcome};
