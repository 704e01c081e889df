//! What the JIT knows: its record of each warm code object, with the profile, and the watches that
//! invalidate compiled code.
//!
//! The profiler, the translator and deoptimization all read and update this state. Nothing here calls
//! them: `tiering` does that. The GIL guards all of it, so it uses cells and no locks.

mod account;
pub mod frame_state;
pub mod obstacles;
mod recompile;
pub mod record;
mod sample_timer;
pub mod site;
mod state;
mod warm;
pub mod watch;

pub use state::{Jit, may_run, with_jit};
