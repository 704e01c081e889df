//! Compiles a function again for what it turns out to do often.
//!
//! By default a unit takes a side exit when an instruction raises, when a release must run a finalizer,
//! and when a callee has asked for the frame object. No speculation has failed then, so the agent does
//! not react. If such exits keep coming, the function is compiled with slower code that handles them.

use super::record::{Analysis, Mark, Record};
use super::site::Seen;
use super::state::Jit;
use jitd_agent::ir::Pc;
use std::time::{Duration, Instant};

/// So many exits, and one for each of its instructions, have a function compiled for their cause.
const DEOPTS_TO_RECOMPILE: u32 = 50;
/// They must come within this time. Rarer exits cost less than code that expects them would.
const DEOPT_WINDOW: Duration = Duration::from_secs(1);

impl Jit {
    /// Counts an exit, and returns whether there have been too many of late.
    pub fn count_deopt(&self, analysis: &Analysis) -> bool {
        let is_stale = analysis.window_start.get().is_none_or(|it| it.elapsed() > DEOPT_WINDOW);
        if is_stale && !self.counts_all_code() {
            analysis.window_start.set(Some(Instant::now()));
            analysis.recent_deopts.set(0);
        }
        let count = analysis.recent_deopts.get() + 1;
        let limit =
            if self.counts_all_code() { 2 } else { DEOPTS_TO_RECOMPILE + analysis.reached.get() };
        // Other instructions may be about to reach the limit as well.
        analysis.recent_deopts.set(if count >= limit { count / 2 } else { count });
        count >= limit
    }

    /// Notes that the code needs a real frame, or what the instruction `at` does, or both. If that is
    /// news, it invalidates each unit that has the code in it.
    pub fn force_recompile(&self, record: &Record, needs_real_frame: bool, at: Option<(Pc, Seen)>) {
        let Some(analysis) = record.analysis() else { return };
        let is_new = at.is_some_and(|(pc, seen)| !analysis.site(pc).saw(seen));
        if is_new || (needs_real_frame && !record.needs_real_frame.get()) {
            if let Some((pc, seen)) = at {
                analysis.site(pc).note(seen);
            }
            if needs_real_frame {
                record.needs_real_frame.set(true);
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
