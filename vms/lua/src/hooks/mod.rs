//! The functions that C calls. None raises a Lua error, and only the one that resumes a frame runs Lua code.

mod attach;
mod coroutines;
mod events;
mod module;
mod strings;

pub use attach::{new_state, new_state_with};
