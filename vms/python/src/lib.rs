//! Stock CPython as a host of the jitd agent.
//!
//! `sampler` finds warm code, and the callbacks in `csrc/monitoring.c` then report it to `jit`.
//! `profiler` records what it does, `translate` builds its units, `watch` breaks their assumptions,
//! and `deopt` gives their frames back to the interpreter. All of it runs under the GIL.

#![cfg(feature = "extension")]

mod abi;
mod bytecode;
mod cpython;
mod deopt;
mod extension;
mod jit;
mod profiler;
mod tiering;
mod translate;

#[global_allocator]
static ALLOCATOR: jitd_agent::Allocator = jitd_agent::Allocator;
