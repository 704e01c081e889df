//! Safe handles to Lua's objects, threads and frames, over the raw structures of `abi`.
//!
//! A handle is a pointer that the collector does not know of. The rule that makes its accessors
//! sound is this: it is made from a live object inside a hook, and is used only until the hook
//! returns or lets the collector run. What must last longer is a weak handle: see `Jit::track`.

mod closure;
mod frame;
mod global;
mod handle;
mod proto;
mod string;
mod table;
mod thread;
mod value;

pub use closure::{Closure, Upvalue};
pub use proto::{source_name, title};
pub use thread::Thread;
pub use value::{Object, Value};
pub use {frame::Frame, global::Global, proto::Proto, string::Str, table::Table};
