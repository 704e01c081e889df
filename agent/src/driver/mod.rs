//! The driver: what an interpreter calls at its calls and back edges.
//!
//! `drive` is the loop that all hosts share. `simple` wraps it for an interpreter whose frames are an array of values: it also keeps the counters, and writes the
//! slots back after an exit. `direct_calls` lets the units of such a host call each other, and `suspension` lets them hand their frames to the
//! interpreter in the middle of such calls.

pub(crate) mod ahead;
mod direct_calls;
pub(crate) mod drive;
mod simple;
mod suspension;
