//! What a VM links to get a speculative JIT, on x86-64 Linux.
//!
//! A process makes an [`Agent`] from its [`Options`], a [`Vm`] for each interpreter, and a
//! [`Function`] for each guest function. The interpreter reports calls and back edges to
//! [`Vm::count`], and [records](Function::record) what its instructions see. When code is hot, the host
//! translates its bytecode through a [`Request`], and from then on gets an [`Entry`] to [`Vm::run`].
//! When that code leaves early, the interpreter gets its frames back. [`stress`] tests all of it.
//!
//! A host that wants its own counters or frames uses [`Vm::tick`], [`enter`] and [`Host::exit`].
//!
//! The manual's `tutorial.md` builds `examples/stack_vm` in steps, and `agent.md` has the rules for
//! collectors, reference counts and warm starts.
//!
//! # Threads
//!
//! An [`Agent`] can be used from any thread. A [`Vm`] and its [`Function`]s are used by one thread at a
//! time, on which the translation and the [`Host`]'s methods run. Only the translation reads the guest's
//! heap; the agent's own threads compile.
//!
//! # Shutdown
//!
//! Drop a [`Vm`] once none of its code has a frame on any stack. That frees the code and cancels its
//! compiles, and does not wait. Then call [`Agent::report`]. A process may also exit at any time.
//!
//! # Exceptions
//!
//! A [`Routine`] that declares [`THROW`](ir::Effects::THROW) may `longjmp` or unwind across compiled
//! frames, [`enter`] and [`Vm::run`]. Nothing may `longjmp` out of a translation or a
//! [`Host`]'s method. A panic in a translation only gives that unit up.

#![deny(missing_docs)]

mod advice;
mod agent;
mod assumptions;
mod body;
mod budget;
pub mod build;
mod code_memory;
mod declare;
mod descriptor;
mod direct_calls;
mod driver;
mod event;
mod exit;
mod export;
mod fallible_text;
mod fork;
mod frame;
mod function;
mod handles;
mod installed;
pub mod ir;
mod job;
mod lifecycle;
mod link;
mod log;
mod memory;
mod native_stacks;
mod obstacle;
mod options;
mod panics;
mod penalty;
mod policy;
mod pool;
mod process;
mod profile;
mod quiet_stderr;
mod reclaim;
mod request;
mod stats;
mod stress;
mod threads;
mod trampolines;
mod translation;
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
pub use driver::{Exited, FrameState};
pub use event::Event;
pub use exit::{Exit, ExitFrame, GuestValue, Outcome};
pub use function::{Function, FunctionInfo};
pub use jitd_proto::message::Place;
pub use memory::Allocator;
#[doc(hidden)]
pub use memory::with_memory_for;
pub use obstacle::Obstacle;
pub use options::{Destination, OptionError, Options, Setting};
#[doc(hidden)]
pub use panics::contain as contain_panic;
pub use penalty::Penalty;
pub use policy::Tick;
pub use profile::{Distribution, SiteProfile};
pub use request::{Request, Routine};
pub use stats::Stats;
pub use stress::{StressFailure, stress};
pub use threads::{Sampler, StoppedThreads, spawn_thread};
pub use trampolines::{Entry, enter};
pub use vm::{Host, ObjectMaker, Vm};
pub use warm::{Key, KeyHasher, Prospect};
