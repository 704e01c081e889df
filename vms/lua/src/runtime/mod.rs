//! What compiled code calls or recognizes: C routines, library functions, and sequences of IR.

pub mod builtins;
pub mod format;
mod host_ops;
pub mod pattern;
mod routines;

pub use {host_ops::*, routines::*};
