//! PUC Lua 5.4 as a host of the jitd agent. `docs/lua.md` explains what it does.
//!
//! `lua.patch` and `csrc/` put hooks into the interpreter, and hold all code that may raise a Lua
//! error. The Rust half has layers, each of which imports only from those below it:
//!
//! | Layer | Holds |
//! |---|---|
//! | `hooks` | the functions that C calls |
//! | `driver` | the tick, which has a warm function profiled, compiled or entered |
//! | `translate` | the translation of bytecode and its profile into IR |
//! | `profile`, `deopt` | what the interpreter sees; turning a side exit back into Lua frames |
//! | `inspector` | reading a running thread's frames, for samples |
//! | `state` | the JIT of one Lua state: weak handles, function records, watches, assumptions |
//! | `flow`, `runtime` | analyses of bytecode; the routines and builtins that compiled code uses |
//! | `heap` | safe handles to Lua's objects, threads and frames |
//! | `bytecode`, `schema` | instructions; values and memory as the compiler sees them |
//! | `abi` | mirrors of C's definitions, which the build checks |
//!
//! This library serves the `jitd-lua` command and `liblua`, and has no Rust API of its own.

mod abi;
mod bytecode;
mod deopt;
mod driver;
mod flow;
mod heap;
mod hooks;
mod inspector;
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
