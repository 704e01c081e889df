//! PUC Lua 5.4 as a host of the jitd agent.
//!
//! `lua.patch` and `csrc/` put hooks into the interpreter. `hooks` receives them, `profiler`
//! records what the interpreter sees, `translate` turns bytecode into units, and `deopt` turns
//! exits back into Lua frames. `docs/lua.md` explains how they fit.
//!
//! This library serves the `jitd-lua` command and `liblua`, and has no Rust API of its own.

mod abi;
mod bytecode;
mod deopt;
mod driver;
mod flow;
mod heap;
mod hooks;
mod profile;
mod runtime;
mod schema;
mod state;
mod translate;

#[doc(hidden)]
pub use {
    abi::constants,
    hooks::{new_state, new_state_with},
    jitd_agent::Allocator,
};
