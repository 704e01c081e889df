//! What a VM links to get a speculative JIT, on x86-64 Linux.
//!
//! A process makes an [`Agent`] from its [`Options`], a [`Vm`] for each interpreter, and a
//! [`Function`] for each guest function. The interpreter reports calls and back edges to
//! [`Vm::count`], and [records](Function::record) what its instructions see. When code is hot, the host
//! translates its bytecode through a [`Request`], and from then on gets an [`Entry`] to [`Vm::run`].
//! When that code leaves early, the interpreter gets its frames back. [`stress`] tests all of it.
//!
//! A host that keeps its own counters or frames uses [`Vm::drive`], [`enter`] and [`Host::exit`].
//!
//! A VM that has its own JIT gives its code to [`Request::compile_with`], or reports it with an [`ExternalUnit`].
//!
//! The manual's `tutorial.md` builds `examples/stack_vm` in steps. `agent.md` has the rules for
//! embedding, and leads on to those for translating, assumptions, the heap and tiering.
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

// Each layer imports only from those after it. `docs/architecture.md` has the map.
mod agent;
mod driver;
mod stress;
mod vm;

mod telemetry;

mod warm;

mod tiering;

mod deopt;

mod compile;

mod code;

mod profile;

mod base;

pub mod build;
mod declare;
pub mod ir;

pub use agent::{Agent, ExternalUnit};
pub use base::activity::{Activity, GuestThread};
pub use base::event::Event;
pub use base::memory::Allocator;
pub use base::obstacle::Obstacle;
pub use base::options::{Destination, OptionError, Options, Setting};
pub use base::peek::Memory;
pub use base::service_name::service_of_script;
pub use base::threads::{StoppedThreads, spawn_thread};
pub use base::x64::frames::NativeFrame;
pub use base::x64::trampolines::{Entry, enter};
#[doc(hidden)]
pub use base::{memory::with_memory_for, panics::contain as contain_panic};
pub use code::assumptions::Assumption;
pub use code::machine_code::{Abort, MachineCode};
pub use compile::frame::FrameState;
pub use compile::request::Request;
pub use compile::routine::Routine;
pub use deopt::exit::{Exit, ExitFrame, Outcome};
pub use deopt::frames::Exited;
pub use deopt::objects::ObjectMaker;
pub use driver::ahead::AheadOfFork;
pub use driver::drive::Decision;
pub use jitd_proto::costs::State;
pub use jitd_proto::message::Place;
pub use profile::function::{Function, FunctionInfo};
pub use profile::site::{Distribution, GuestValue, Observations, SiteProfile};
pub use stress::{StressFailure, stress};
pub use telemetry::advice::{Advice, Topic};
pub use telemetry::meter::{GuestFrame, Inspector};
pub use telemetry::stats::Stats;
pub use tiering::cost_model::{CostModel, Sampled};
pub use tiering::inlining::Inlining;
pub use tiering::policy::Tick;
pub use tiering::recording::{ProfileCause, RecordedRun, Recording};
pub use tiering::sampling::{Sample, Sampler};
pub use tiering::watchpoint::{Fallback, Watchpoint};
pub use vm::{Explanation, Host, SuspendedFrames, Vm};
pub use warm::{Key, KeyHasher, Prospect};
