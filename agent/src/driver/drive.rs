//! The one driver loop. Every host answers an expired countdown with [`Vm::drive`].

use crate::base::activity::Activity;
use crate::base::x64::trampolines::Entry;
use crate::compile::request::Request;
use crate::ir::Pc;
use crate::profile::function::Function;
use crate::tiering::cost_model::{CostModel, Objection, Sampled, Screening};
use crate::tiering::policy::Tick;
use crate::vm::Vm;
use jitd_proto::costs::State;
use std::time::Instant;

/// What the interpreter does after [`Vm::drive`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Run this code, with [`enter`](crate::enter).
    Enter(Entry),
    /// Interpret, and record a profile until the next call or back edge, which ticks again.
    Profile,
    /// Interpret, and let so many calls and back edges of the function pass before the next tick.
    Interpret(u32),
    /// Likewise, but the interpreter need not count them until samples ask for that again. Only a host that
    /// samples gets this.
    StopCounting(u32),
    /// Interpret. This loop gains nothing from code of its own, so it need not tick again. Only a [`Sampled`]
    /// function gets this.
    IgnoreLoop,
}

impl Vm {
    /// For a host that samples, when a countdown has expired: whether the code runs too seldom so far to be
    /// [driven](Vm::drive), and so needs no [`Function`]. The countdown of such code starts at zero. Compiled callers
    /// may run it down even while the interpreter does not count the code.
    pub fn screen(&self, costs: &CostModel, is_counted: bool) -> Option<Decision> {
        let countdown = self.0.policy.screening_countdown();
        match self.0.policy.screen(costs, is_counted) {
            Screening::Hot => None,
            Screening::Undecided => Some(Decision::Interpret(countdown)),
            Screening::Cold => Some(Decision::StopCounting(countdown)),
        }
    }

    /// Reports a call (at pc 0) or a back edge to `pc`, at which the function's countdown has expired. When a compile
    /// is due, `translate` builds the unit. A host that finds warm code with a [`Sampler`](crate::Sampler) passes
    /// what it knows as `sampled`, and then compiles are made only once they are likely to pay.
    ///
    /// Code may be freed here, so an earlier entry must not be used afterwards.
    #[inline]
    pub fn drive(
        &self,
        function: &Function,
        pc: Pc,
        sampled: Option<&dyn Sampled>,
        translate: impl FnOnce(&mut Request),
    ) -> Decision {
        let _activity = Activity::enter(State::Jit);
        let (policy, is_frugal) = (&self.0.policy, !self.counts_all_code());
        let only_counts = is_frugal && sampled.is_none();
        if only_counts && policy.defer_profile(function) {
            return Decision::Interpret(self.retry_countdown());
        }
        if sampled.is_some_and(|host| policy.back_off_if_dropped(function, host.cost_model())) {
            return Decision::StopCounting(policy.screening_countdown());
        }
        let mut tick = self.tick(function, pc);
        if sampled.is_some() && is_frugal && matches!(tick, Tick::Rest(_)) && self.agent().is_off()
        {
            return Decision::StopCounting(policy.screening_countdown());
        }
        if tick == Tick::Compile {
            if only_counts && policy.defer_compile(function, pc) {
                return Decision::Interpret(0);
            }
            let sampled = sampled.filter(|_| is_frugal);
            match sampled.and_then(|host| policy.objection_to(function, pc, host)) {
                Some(Objection::LoopSuspends) => return Decision::IgnoreLoop,
                Some(Objection::IncompleteProfile) => return Decision::Profile,
                Some(Objection::NotYetPaid) => return Decision::Interpret(0),
                None => {}
            }
            let started = Instant::now();
            self.compile(function, pc, translate);
            if let Some(host) = sampled {
                host.cost_model().note_compile(started.elapsed());
            }
            tick = self.tick(function, pc);
        }
        match tick {
            Tick::Enter(entry) => Decision::Enter(entry),
            Tick::Profile => Decision::Profile,
            Tick::Rest(ticks) => Decision::Interpret(ticks),
            Tick::Interpret | Tick::Compile => Decision::Interpret(0),
        }
    }
}
