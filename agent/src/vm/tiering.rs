//! What a host reports to the policy besides its ticks, and what it asks of it. `tiering/` has the rules.

use super::Vm;
use crate::code::assumptions::Assumption;
use crate::profile::function::Function;
use crate::tiering::deopts;
use crate::tiering::sampling::Sampler;
use crate::tiering::watchpoint::Watchpoint;

impl Vm {
    /// How many calls and back edges of a function pass before its first tick. None while the JIT is off. It
    /// can be switched on again, so a host should ask again after the [`Vm::retry_countdown`].
    pub fn cold_count(&self) -> Option<u32> {
        self.0.policy.cold_count()
    }

    /// The countdown for a function that cannot tick now, as when there is no memory for its [`Function`].
    pub fn retry_countdown(&self) -> u32 {
        self.0.policy.retry_countdown()
    }

    /// Lets the function be compiled or inlined, or keeps it interpreted, which invalidates all code that
    /// contains it. The host must tick at the function's next call or back edge.
    pub fn set_enabled(&self, function: &Function, is_enabled: bool) {
        self.0.policy.set_enabled(function, is_enabled);
    }

    /// Says that what a watchpoint stands for is changing. If it is armed, this invalidates the assumption, and
    /// counts the change against it. If not, this is quick. `cause` is for the log.
    pub fn fire(
        &self,
        watchpoint: &Watchpoint,
        assumption: Assumption,
        cause: impl Fn() -> String,
    ) {
        watchpoint.fire(self.agent().code(), assumption, &cause);
    }

    /// Reports a change that would have invalidated code, had there been any yet. It spares the first unit a
    /// recompile where the fallback is a mere [load](crate::Fallback::Load).
    pub fn note_unwatched_change(&self, watchpoint: &Watchpoint) {
        watchpoint.note_unwatched_change(self.agent().context().now());
    }

    /// Whether it has changed repeatedly of late. That is a reason to advise the user, or to watch less at once.
    pub fn keeps_changing(&self, watchpoint: &Watchpoint) -> bool {
        watchpoint.keeps_changing(self.agent().context().now())
    }

    /// Counts an exit that is no failed speculation, and that another translation of the function would avoid, such
    /// as one for a finalizer. Returns true when such exits cost more than that translation would. The host then
    /// notes the cause, and invalidates the code.
    pub fn count_deopt(&self, function: &Function) -> bool {
        self.0.policy.count_avoidable_exit(function, deopts::AVOIDABLE_EXIT_WINDOW)
    }

    /// Likewise for an exception, which has to be far more frequent before it is worth slower code.
    pub fn count_exception(&self, function: &Function) -> bool {
        self.0.policy.count_avoidable_exit(function, deopts::EXCEPTION_WINDOW)
    }

    /// Whether a case that has caused so many exits at one instruction should no longer be treated as rare.
    pub fn is_common_case(&self, exits: u32) -> bool {
        exits > deopts::EXITS_OF_A_RARE_CASE
    }

    /// Whether the options ask for all code to be counted from its first call, so that runs repeat. A host that
    /// would otherwise sample must then do that.
    pub fn counts_all_code(&self) -> bool {
        self.0.policy.counts_all_code()
    }

    /// `ask` has the interpreter call [`Sampler::answer`] soon, and returns whether it will. It is called on any
    /// thread, first from here, and must not use the agent.
    pub fn start_sampling(&self, ask: impl Fn() -> bool + Send + 'static) -> Sampler {
        Sampler::new(self.agent().context().clone(), ask)
    }
}
