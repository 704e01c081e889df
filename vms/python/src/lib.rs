//! Stock CPython as a host of the jitd agent.
//!
//! `sampler` finds warm code, and the callbacks in `csrc/monitoring.c` then report it to `jit`.
//! `profiler` records what it does, `translate` builds its units, `watch` breaks their assumptions,
//! and `deopt` gives their frames back to the interpreter. All of it runs under the GIL.

#![cfg(feature = "extension")]

mod abi;
mod account;
mod builtins;
mod bytecode;
mod callbacks;
mod deopt;
mod events;
mod flow;
mod heap;
mod host_ops;
mod jit;
mod launch;
mod layout;
mod lookup;
mod module;
mod obstacles;
mod order;
mod packed;
mod process;
mod profiler;
mod record;
mod routines;
mod sampler;
mod schema;
mod site;
mod stopwatch;
mod translate;
mod warm;
mod watch;

#[global_allocator]
static ALLOCATOR: jitd_agent::Allocator = jitd_agent::Allocator;
