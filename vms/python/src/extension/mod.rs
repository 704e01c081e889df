//! The entry points: the module `jitd._native`, and the callbacks that CPython and `csrc` make.

pub mod callbacks;
mod events;
mod late_start;
mod launch;
mod module;
mod process;
