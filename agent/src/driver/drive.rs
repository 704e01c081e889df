//! The one driver loop. Every host answers an expired countdown with [`Vm::drive`].

use crate::base::x64::trampolines::Entry;
use crate::compile::request::Request;
use crate::ir::Pc;
use crate::profile::function::Function;
use crate::tiering::cost_model::{Objection, Sampled};
use crate::tiering::policy::Tick;
use crate::vm::Vm;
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
    /// Likewise, but the interpreter need not count them until samples ask for that again. Only a [`Sampled`]
    /// function gets this.
    StopCounting(u32),
    /// Interpret. This loop gains nothing from code of its own, so it need not tick again. Only a [`Sampled`]
    /// function gets this.
    IgnoreLoop,
}

impl Vm {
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
        let mut tick = self.tick(function, pc);
        if tick == Tick::Compile {
            if sampled.is_none()
                && !self.counts_all_code()
                && self.0.policy.defer_if_unpaid(function, pc)
            {
                return Decision::Interpret(0);
            }
            let sampled = sampled.filter(|_| !self.counts_all_code());
            match sampled.and_then(|host| self.0.policy.objection_to(function, pc, host)) {
                Some(Objection::LoopSuspends) => return Decision::IgnoreLoop,
                Some(Objection::IncompleteProfile) => return Decision::Profile,
                Some(Objection::NotYetPaid) => {
                    return Decision::StopCounting(self.retry_countdown());
                }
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
