//! A sampling profiler that reports in terms of the guest's source.
//!
//! **Problem.** Only the agent can read the guest's stack. Only the kernel can say which instruction a thread is at, and
//! so which native function it is in, or which line of which inlined function.
//!
//! **Approach.** The agent samples stacks by itself, which is enough where there are no perf events. Where there are,
//! each of their samples also [prompts](events) the agent's sampling thread. That is kept on the sampled thread's core,
//! so it preempts that thread at the very instruction that the kernel has recorded, and both see the same moment.
//!
//! A [`recorder`] follows one process. It reads the kernel's samples from a [`ring`], resolves their addresses in the
//! [`address_space`], and has [`splice`] join each with the agent's stack. The [`stacks`] of all processes then become
//! a [`summary`], a [`flame`] graph and a [`pprof`] file. [`difference`] compares two profiles.
//!
//! Code memory is reused, so an address means something only at a given time. Samples and code maps
//! both carry `CLOCK_MONOTONIC` timestamps, and are applied in that order.

mod address_space;
mod code_files;
pub mod difference;
pub mod events;
mod files;
mod flame;
mod perf_map;
mod pprof;
mod recorder;
mod ring;
mod splice;
mod stacks;
mod summary;
mod symbols;

pub use code_files::CodeFiles;
pub use files::Files;
pub use recorder::{POLL_INTERVAL, Recorder};
pub use stacks::Profile;
pub use summary::Summary;
pub use symbols::Symbols;

use jitd_proto::code::MAX_FREQUENCY;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Settings {
    /// Samples in each second of CPU time
    #[arg(short = 'F', long, default_value_t = 99, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_FREQUENCY)))]
    pub frequency: u32,
    /// Write the flame graph to PREFIX.svg, its stacks to PREFIX.folded, and PREFIX.pb.gz for pprof
    #[arg(long, value_name = "PREFIX", default_value = "jitd-profile")]
    pub files: PathBuf,
}
