//! The exits of code that a back end of the host's own has made for a `Vm`.

use super::Vm;
use crate::base::x64::trampolines::Entry;
use crate::ir::{Pc, Reason};
use crate::profile::function::Function;

impl Vm {
    /// Says that the code at `entry`, from [`Request::compile_with`](crate::Request::compile_with), has left its work to the
    /// interpreter because of the instruction at `pc`. `function` is the unit's own, or one that it has inlined.
    ///
    /// This does what the agent does at its own exits. It reports the deopt, has the function profiled, and has code that
    /// keeps failing compiled again. Call it before the next [`Vm::count`], which may free the code.
    pub fn report_exit(&self, entry: Entry, function: &Function, pc: Pc, reason: Reason) {
        let unit = self.0.policy.units.external_at(entry);
        if let Some(unit) = &unit {
            self.0.policy.note_external_exit(unit, reason, (function, pc), self.expects_profiles());
        }
        if reason.is_failed_speculation() {
            function.counters().start_profiling();
        }
        self.0.warm.mark_changed(function);
        if let Some(place) = function.place(Some(pc)) {
            let compilation = unit.as_ref().map(|unit| &*unit.compilation);
            self.agent().telemetry().report_external_deopt(compilation, &place, reason);
        }
    }
}
