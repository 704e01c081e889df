//! Decides when code is profiled and compiled.

pub mod sampler;
mod stopwatch;
