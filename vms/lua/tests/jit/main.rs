//! Runs Lua programs in `jitd-lua`, and judges the JIT by their output, its log and its stats.

mod builtins;
mod count_hooks;
mod harness;
mod interrupt;
mod limits;
mod memory;
mod module;
mod native;
mod opcodes;
mod outside_tools;
mod selection;
mod semantics;
