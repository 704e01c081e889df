//! The public face of one interpreter's JIT. It holds each layer's state and connects them; the decisions are
//! made below.
//!
//! `compiling` takes a tick to a queued job, and `exits` takes a side exit back to the interpreter. `fibers`
//! suspends compiled frames, and `external` serves code from the host's own back end. `objects`, `tiering` and `warm_starts` pass on to their layers.

mod compiling;
mod exits;
mod external;
mod fibers;
mod frame_lists;
mod objects;
mod tiering;
mod warm_starts;

pub use fibers::SuspendedFrames;

use crate::agent::Agent;
use crate::base::x64::trampolines::Entry;
use crate::code::units::Units;
use crate::deopt::exit::{Exit, Outcome};
use crate::deopt::frames::PendingExit;
use crate::deopt::objects::ObjectMaker;
use crate::ir::{Reason, Schema};
use crate::profile::function::Function;
use crate::profile::handles::WeakHandles;
use crate::tiering::policy::Policy;
use crate::warm::{Forks, WarmStart};
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

/// What the agent asks of a VM. Its methods run on the VM's thread, and must not unwind or
/// `longjmp` out.
pub trait Host {
    /// Rebuilds the interpreter's frames from those of compiled code. By default [`Vm::run`] returns
    /// them, which takes memory. A host needs its own if its slots move or are no array of values, if
    /// it counts references or resumes after pauses, or if its units call each other.
    fn exit(&self, vm: &Vm, exit: &Exit) -> Outcome {
        vm.0.pending_exit.save(exit)
    }

    /// What the log, the metrics and advice are to say of an exit whose frames have just been rebuilt. This is for a
    /// host that checks several things with one guard, or whose classes are no kinds of its schema.
    fn explain(&self, exit: &Exit) -> Explanation {
        Explanation::new(exit.reason(), exit.targets().map(|[_, seen]| seen))
    }

    /// The names of the classes that an exit's guard expects, and of the one that [`Host::explain`] has given.
    fn name_classes(&self, exit: &Exit, seen: usize) -> Option<[String; 2]> {
        Some([self.name_target(exit.targets()?[0])?, self.name_target(seen)?])
    }

    /// The name of a class or a callee that a [`require_target`](crate::build::Builder::require_target) has
    /// expected or met, for the log and `jitd deopts`. Only such a failed guard asks for it.
    fn name_target(&self, _address: usize) -> Option<String> {
        None
    }

    /// For a host that calls [`new_object`](crate::build::Builder::new_object).
    fn object_maker(&self) -> Option<&dyn ObjectMaker> {
        None
    }

    /// Says that calls to `function` can go straight to `entry` from now on, or no longer. A host
    /// needs this only if its compiled code calls other compiled code.
    fn call_entry_changed(&self, _function: &Function, _entry: Option<Entry>) {}

    /// Saved profiles and marks have been added to the function's own.
    fn profile_inherited(&self, _vm: &Vm, _function: &Function) {}
}

/// The answer of [`Host::explain`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Explanation {
    reason: Reason,
    seen: Option<usize>,
}

impl Explanation {
    /// `seen` stands for the class that has failed a guard, as its address does.
    pub fn new(reason: Reason, seen: Option<usize>) -> Explanation {
        Explanation { reason, seen }
    }
}

/// For a host that needs none of the methods.
impl Host for () {}

/// The JIT of one interpreter. One thread uses it at a time. It must outlive every frame of its compiled code.
pub struct Vm(pub(crate) Rc<State>);

pub(crate) struct State {
    pub policy: Policy,
    pub schema: Arc<Schema>,
    pub pending_exit: PendingExit,
    pub forks: Forks,
    spare_frames: frame_lists::SpareFrames,
    handles: WeakHandles,
    warm: WarmStart,
    /// For the option `deopt-every`. Compiled code counts it down.
    deopt_countdown: Cell<i64>,
    /// The entries at calls, and those at loops, that have passed no tick.
    direct_entries: [Cell<usize>; 2],
    /// So many more cold callees are profiled, for the sake of a caller that is.
    pub callees_to_profile: Cell<u32>,
    host: Rc<dyn Host>,
    agent: Agent,
}

impl Vm {
    /// With a schema that is not valid, each compile fails and says why.
    pub fn new(agent: &Agent, schema: Schema, host: impl Host + 'static) -> Vm {
        let host = Rc::new(host);
        let linker = host.clone();
        let link_calls =
            move |function: &Function, entry| linker.call_entry_changed(function, entry);
        let vm = Vm(Rc::new(State {
            policy: Policy::new(Units::new(agent.code().clone(), Box::new(link_calls))),
            schema: Arc::new(schema),
            pending_exit: PendingExit::default(),
            forks: Forks::default(),
            spare_frames: Default::default(),
            handles: WeakHandles::default(),
            warm: WarmStart::new(agent.context().clone(), agent.profiles().clone()),
            deopt_countdown: Cell::default(),
            direct_entries: Default::default(),
            callees_to_profile: Cell::default(),
            host,
            agent: agent.clone(),
        }));
        vm.restart_deopt_countdown();
        vm
    }

    /// The agent that it was made with.
    pub fn agent(&self) -> &Agent {
        &self.0.agent
    }

    /// Does what is due from time to time: takes saved profiles that have come, flushes those that have changed,
    /// and invalidates code whose penalties have decayed. It mostly does nothing. Each tick does this, so a host
    /// need only call it where ticks are rare.
    #[inline]
    pub fn keep_up(&self) {
        self.0.policy.recompile_if_due();
        self.agent().telemetry().note_activity();
        self.exchange_profiles();
    }

    /// For a host that copies suspended frames off its threads' stacks. From now on, only code that
    /// keeps a [`Request::frame_count`](crate::Request::frame_count) is freed.
    pub fn note_hidden_stacks(&self) {
        self.0.policy.units.stacks.add_unknown();
    }

    /// Frees at once the invalid code that no frame is in, as a tick may. A host that is about to have
    /// hidden stacks can get rid of its units in this way, while it is still known which have frames.
    pub fn free_dead_code(&self) {
        self.0.policy.sweep(false);
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.agent.telemetry().meter.note_memory();
        self.warm.flush_profiles();
    }
}
