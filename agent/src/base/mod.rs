//! The lowest layer: options, events and counters, and all that is particular to Linux or x86-64.
//!
//! It knows nothing of guest functions or of compiled code.

pub(crate) mod activity;
pub(crate) mod clock;
pub(crate) mod compile_costs;
pub(crate) mod context;
pub(crate) mod counters;
pub(crate) mod descriptor;
pub(crate) mod event;
pub(crate) mod fallible_text;
pub(crate) mod fork;
pub(crate) mod membarrier;
pub(crate) mod memory;
pub(crate) mod obstacle;
pub(crate) mod options;
pub(crate) mod panics;
pub(crate) mod peek;
pub(crate) mod sandbox;
pub(crate) mod service_name;
pub(crate) mod stderr;
pub(crate) mod stopwatch;
pub(crate) mod threads;
pub(crate) mod x64;
