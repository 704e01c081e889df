//! What the JIT knows: its record of each warm code object, with the profile, and the watches that
//! invalidate compiled code.
//!
//! The profiler, the translator and deoptimization all read and update this state. Nothing here calls
//! them: `tiering` does that. The GIL guards all of it, so it uses cells and no locks.

mod frame_state;
pub mod obstacles;
mod recompile;
mod record;
mod site;
mod state;
mod survey;
mod warm;
pub mod watch;

pub use frame_state::{FrameNote, HEADER, local_slot};
pub use record::{Analysis, Record};
pub use site::{Call, Called, IS_OWNER, Seen, Site};
pub use state::{Jit, may_run, with_jit};
