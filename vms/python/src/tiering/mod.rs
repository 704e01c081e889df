//! Reports ticks and samples to the agent, which decides when code is profiled and compiled.

pub mod ahead;
pub mod driver;
pub mod sampler;
