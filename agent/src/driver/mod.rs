//! The driver: what an interpreter calls at its calls and back edges.
//!
//! `simple` is for an interpreter whose frames are an array of values. It also keeps the counters, and writes the
//! slots back after an exit. `direct_calls` lets the units of such a host call each other.

mod direct_calls;
mod simple;
