//! What compiled code calls or recognizes: C routines, library functions, and sequences of IR.

pub mod builtins;
mod host_ops;
pub mod pattern;
mod routines;

pub use {host_ops::*, routines::*};
