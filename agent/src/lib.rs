//! What a VM links to get a speculative JIT.
//!
//! A process makes an [`Agent`] from its [`Options`], and a [`Vm`] for each interpreter. The
//! interpreter counts calls and back edges down from [`Vm::cold_count`]. From then on it reports
//! each to [`Vm::tick`], which tells it to profile, to translate its bytecode into a [`Request`],
//! or to enter compiled code. When that code leaves early, the [`Host`] gets the frames to go on from.
//!
//! `examples/tiny_vm` is a whole host, and `docs/agent.md` gives the rules.

mod advice;
mod agent;
mod assumptions;
mod body;
mod budget;
mod code_memory;
mod event;
mod exit;
mod export;
mod fallible_text;
mod fork;
mod function;
mod handles;
mod installed;
mod job;
mod lifecycle;
mod link;
mod log;
mod native_stacks;
mod options;
mod panics;
mod policy;
mod pool;
mod process;
mod profile;
mod quiet_stderr;
mod reclaim;
mod request;
mod stats;
mod threads;
mod trampolines;
mod vm;
mod warm;

/// What `lifecycle` is built on, which its model replaces.
mod sync {
    pub use std::sync::atomic::AtomicBool;
    pub use std::sync::{Mutex, MutexGuard, OnceLock};
}

pub use advice::{Advice, Topic};
pub use agent::Agent;
pub use assumptions::Assumption;
pub use event::Event;
pub use exit::{Exit, ExitFrame, GuestValue, Outcome};
pub use function::{Function, FunctionInfo};
pub use jitd_compiler::{Error as CompileError, build, ir, skipped};
pub use jitd_proto::message::Place;
pub use options::{Destination, OptionError, Options, Setting};
pub use policy::Tick;
pub use profile::{Distribution, SiteProfile};
pub use request::{Request, Routine};
pub use stats::Stats;
pub use threads::{StoppedThreads, spawn_thread};
pub use trampolines::{Entry, enter};
pub use vm::{Host, Vm};
pub use warm::{Key, KeyHasher, Prospect};
