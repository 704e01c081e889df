//! Compiled code as real perf and gdb see it, and `jitd profile` beside perf.
//!
//! `scripts/with_tools.sh` finds the tools, and knows these tests by the names of their modules.

#[expect(dead_code, unused_imports, reason = "other tests use the rest")]
#[path = "../service/harness/mod.rs"]
mod harness;

mod gdb;
mod perf;
mod walkthrough;

/// Takes the CPU seconds to run for.
const PROGRAM: &str = include_str!("hot.lua");
