//! Deoptimization: turns a side exit of compiled code back into frames that the interpreter can
//! run.
//!
//! The agent decodes the exit into frame states, one for each inlined function. `host` writes their
//! slots to the Lua stack and pushes the missing `CallInfo`s, as each state's `note` describes
//! them. `materialize` makes the virtual objects, from memory that was set aside, since it cannot
//! fail.
//!
//! A safepoint pauses the code in the same way, and runs the collector on the rebuilt frames. If
//! that has changed nothing that the code depends on, the frames are dropped and the code resumes.

mod host;
mod layout;
mod materialize;
mod note;

pub use layout::{Content, Layout, TableLayout, key_bits};
pub use note::{Note, Top};
pub use {host::LuaHost, materialize::Template};
