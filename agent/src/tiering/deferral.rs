//! Puts off the profiles and compiles of a host that only counts, while the process is beyond its `budget`.
//!
//! Each step of caution asks for more ticks, by the function's size, as far as `projection` foresees them. That is checked
//! before a function is profiled, and again before each compile, when its size is known. With a core to spare, the
//! program does not wait for the compiler, so only a bulky function is held back.

use super::budget::caution;
use super::cost_model::BULKY_UNIT;
use super::policy::Policy;
use crate::base::clock::cpu_time;
use crate::ir::Pc;
use crate::profile::function::Function;
use std::time::Duration;

/// With no samples, the budget never learns of gains. But the first functions to pass the threshold are the hottest,
/// and this is enough for all of a small program.
const ADVANCE: Duration = Duration::from_millis(30);
/// A unit costs at least this part of a bulky one, with what it inlines.
const LEAST_BULK: f32 = 0.3;

impl Policy {
    /// Whether a function, of which so many instructions have run, has to wait for another threshold of ticks.
    fn must_wait(&self, function: &Function, size: u32) -> bool {
        let (now, bulk) = (cpu_time(), size as f32 / BULKY_UNIT);
        // Code that is likely to die soon gets no credit.
        let (advance, least_bulk) =
            if self.churn.is_high() { (Duration::ZERO, 1.0) } else { (ADVANCE, LEAST_BULK) };
        let steps =
            caution(&self.context, self.context.compile_costs.expected(size), advance, now) - 1.0;
        if steps == 0.0 || (bulk <= 1.0 && self.context.has_spare_core()) {
            return false;
        }
        let (ticks, threshold) = (&function.state().ticks, self.retry_countdown());
        ticks.count(threshold, now);
        let must_wait = !ticks.reaches(steps * bulk.max(least_bulk) * threshold as f32, now);
        if !must_wait {
            ticks.pause();
        }
        must_wait
    }

    /// For any tick. Returns whether the function has to wait before it is profiled.
    #[inline]
    pub fn defer_profile(&self, function: &Function) -> bool {
        let state = function.state();
        if !state.may_be_profiled.get() {
            // A callee that is reported early has to be profiled at once, or else it could not be inlined.
            let is_wanted = state.postponed_ticks.get() > 0 || function.was_hot(None);
            state.may_be_profiled.set(is_wanted || !self.must_wait(function, 0));
        }
        !state.may_be_profiled.get()
    }

    /// For a compile that is due by its count. Returns whether it has been put off.
    pub fn defer_compile(&self, function: &Function, pc: Pc) -> bool {
        let must_wait = !function.was_hot(Some(pc))
            && self.must_wait(function, function.reached_instructions());
        if must_wait {
            function.postpone(self.retry_countdown());
        }
        if must_wait && !function.state().was_deferred.replace(true) {
            self.churn.note_deferral(function);
        }
        must_wait
    }
}
