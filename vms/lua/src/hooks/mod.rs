//! The functions that C calls. None raises a Lua error, so no `longjmp` crosses their frames.

mod attach;
mod events;
mod module;

pub use attach::{new_state, new_state_with};
