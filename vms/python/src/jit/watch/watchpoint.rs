//! The host's side of one assumption.

use jitd_agent::{Assumption, Penalty, Request, Vm};

/// The state of one assumption: whether any code depends on it, and what it has cost of late.
#[derive(Default)]
pub struct Watchpoint {
    pub is_assumed: bool,
    pub penalty: Penalty,
}

impl Watchpoint {
    fn assume(&mut self, request: &mut Request, assumption: Assumption) {
        self.is_assumed = true;
        request.assume(assumption);
    }

    /// Returns false, and assumes nothing, while there are `limit` strikes against it.
    pub fn try_to_assume(
        &mut self,
        request: &mut Request,
        assumption: Assumption,
        limit: u32,
    ) -> bool {
        let is_trusted = !request.is_penalized(&self.penalty, limit);
        if is_trusted {
            self.assume(request, assumption);
        }
        is_trusted
    }

    /// This is quick if no code depends on it.
    pub fn invalidate(&mut self, vm: &Vm, assumption: Assumption, cause: impl Fn() -> String) {
        if std::mem::take(&mut self.is_assumed) {
            vm.penalize(&mut self.penalty);
            vm.agent().invalidate(assumption, cause);
        }
    }
}
