//! What the JIT knows about one Lua state. The layers above read and update it, and it calls none.

pub mod assumptions;
mod jit;
mod parsed;
mod record;
pub mod warm;
pub mod watch;

pub use {jit::Jit, record::FunctionRecord};
