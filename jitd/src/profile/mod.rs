//! A sampling profiler that reports in terms of the guest's source.
//!
//! The kernel samples native addresses, and only the agent knows what compiled code lies at each.
//! [`events`] opens perf events, and [`ring`] reads their records. The [`profiler`] resolves each
//! address in the process's [`address_space`], from the agent's code maps or from ELF [`symbols`].
//! [`counts`] adds the samples up, and [`summary`] presents them.
//!
//! Code memory is reused, so an address means something only at a given time. Samples and code maps
//! both carry `CLOCK_MONOTONIC` timestamps, and are applied in that order.

mod address_space;
mod code_files;
mod counts;
pub mod events;
mod profiler;
mod ring;
mod summary;
mod symbols;

pub use code_files::CodeFiles;
pub use profiler::{POLL_INTERVAL, Profiler, Settings};
pub use summary::Summary;
