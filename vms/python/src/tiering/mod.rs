//! Decides when code is profiled and compiled.

mod driver;
pub mod sampler;
mod stopwatch;
