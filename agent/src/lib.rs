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

mod agent;
mod base;
pub mod build;
mod code;
mod compile;
mod declare;
mod deopt;
mod driver;
pub mod ir;
mod profile;
mod stress;
mod telemetry;
mod tiering;
mod vm;
mod warm;

pub use agent::Agent;
pub use base::event::Event;
pub use base::memory::Allocator;
#[doc(hidden)]
pub use base::memory::with_memory_for;
pub use base::obstacle::Obstacle;
pub use base::options::{Destination, OptionError, Options, Setting};
#[doc(hidden)]
pub use base::panics::contain as contain_panic;
pub use base::threads::{StoppedThreads, spawn_thread, timer::Sampler};
pub use base::x64::trampolines::{Entry, enter};
pub use code::assumptions::Assumption;
pub use compile::{frame::FrameState, request::Request, routine::Routine};
pub use deopt::exit::{Exit, ExitFrame, Outcome};
pub use deopt::{frames::Exited, objects::ObjectMaker};
pub use jitd_proto::message::Place;
pub use profile::function::{Function, FunctionInfo};
pub use profile::penalty::Penalty;
pub use profile::site::{Distribution, GuestValue, SiteProfile};
pub use stress::{StressFailure, stress};
pub use telemetry::advice::{Advice, Topic};
pub use telemetry::stats::Stats;
pub use tiering::policy::Tick;
pub use vm::{Host, Vm};
pub use warm::{Key, KeyHasher, Prospect};
