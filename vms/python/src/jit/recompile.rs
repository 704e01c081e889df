//! Compiles a function again for what it turns out to do often.
//!
//! By default a unit takes a side exit when an instruction raises, when a release must run a finalizer,
//! and when a callee has asked for the frame object. No speculation has failed then, so the agent does
//! not recompile by itself. Once `Vm::count_deopt` says that such exits keep coming, the function gets
//! slower code that handles them.

use super::record::{Mark, Record};
use super::site::Seen;
use super::state::Jit;
use jitd_agent::ir::Pc;

impl Jit {
    /// Notes that the code needs a real frame, or what the instruction `at` does, or both. If that is
    /// news, it invalidates each unit that has the code in it.
    pub fn force_recompile(&self, record: &Record, needs_real_frame: bool, at: Option<(Pc, Seen)>) {
        let Some(analysis) = record.analysis() else { return };
        let is_new = at.is_some_and(|(pc, seen)| !analysis.site(pc).saw(seen));
        if is_new || (needs_real_frame && !analysis.resists_inlining.get()) {
            if let Some((pc, seen)) = at {
                analysis.site(pc).note(seen);
            }
            if needs_real_frame {
                record.needs_real_frame.set(true);
                analysis.resists_inlining.set(true);
                analysis.function.mark(Mark::NeedsRealFrame as u64);
            }
            let habit = match at {
                Some((_, Seen::RAISES)) => "raises often",
                Some(_) => "runs finalizers often",
                None => "often has its frame looked at",
            };
            let cause = || format!("{} {habit}", record.code.name().text());
            self.vm.agent().invalidate(record.strategy_assumption(), cause);
        }
    }
}
