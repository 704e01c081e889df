//! Compiles a function on demand, when compiled code wants to call it.
//!
//! Such a call goes through the interpreter until the callee has code, which costs far more than interpreting the
//! caller would. So the callee skips the rest of its cold count. The exits meanwhile are not held against the caller.

use super::entry::Stage;
use super::policy::Policy;
use super::thresholds::profile_window;
use crate::profile::counters::Warmth;
use crate::profile::function::Function;

impl Policy {
    pub fn demand_code(&self, callee: &Function) {
        let state = callee.state();
        if !state.was_demanded.replace(true) {
            state.postponed_ticks.set(0);
            state.may_be_profiled.set(true);
            callee.counters().warmth.set(Warmth::Warm);
            callee.counters().expire();
        }
        let is_on_its_way = match state.entries.borrow().get(&0).map(|entry| entry.stage()) {
            None | Some(Stage::Compiled(_)) => true,
            Some(&Stage::Warming(left)) => left <= profile_window(self.options()),
            Some(Stage::Abandoned(_)) => false,
        };
        self.awaits_callee
            .set(is_on_its_way && callee.is_enabled() && state.postponed_ticks.get() == 0);
    }
}
