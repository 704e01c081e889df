//! What the JIT knows about one Lua state. The layers above read and update it, and it calls none.

pub mod assumptions;
mod jit;
mod record;
mod spare_frames;
pub mod warm;
pub mod watch;

pub use {jit::Jit, record::FunctionRecord, spare_frames::Frames};
