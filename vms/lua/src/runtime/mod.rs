pub mod builtins;
pub mod host_ops;
pub mod pattern;
pub mod routines;
