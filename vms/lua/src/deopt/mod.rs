//! Deoptimization: turns a side exit of compiled code back into frames that the interpreter can run.
//!
//! The agent decodes the exit into frame states, one for each inlined function. `host` writes their
//! slots to the Lua stack and pushes the missing `CallInfo`s, from what the translator has put in
//! each state's `note`. `materialize` makes the virtual objects, whose `layout` compiled code uses too.
//!
//! An exit cannot raise an error, so virtual objects are made from memory that was set aside.

mod host;
mod layout;
mod materialize;
mod note;

pub use layout::{Content, Layout, TableLayout};
pub use note::{Note, Top};
pub use {host::LuaHost, materialize::Template};
