//! Compiles inherited profiles in a process that forks workers.
//!
//! **Problem.** The master of a pre-forking server loads the program and never runs it. So each worker would compile
//! the same functions again, and one that is replaced after a while may not live to gain from that.
//!
//! **Approach.** Before a `fork`, the master compiles the functions that earlier processes have compiled, from their
//! saved profiles alone. The profiles may be those of another program with the same default name, and one `fork` may
//! be that of a helper. So unless the options name a service or a file, this starts with the second.

use crate::compile::request::Request;
use crate::profile::function::Function;
use crate::tiering::cost_model::CostModel;
use crate::vm::Vm;
use jitd_compiler::Compiler;
use std::time::{Duration, Instant};

/// A host has to look at its whole heap in each round.
const MOST_ROUNDS: u32 = 8;
/// What the compiles before one `fork` may take. The next goes on from there.
const LONGEST_DELAY: Duration = Duration::from_millis(500);
/// A unit is built again when an object turns out to escape.
const MOST_BUILDS: usize = 3;

/// The compiles before one `fork`, which [`Vm::before_fork`] allows.
pub struct AheadOfFork<'a> {
    vm: &'a Vm,
    started: Option<Instant>,
    compiler: Compiler,
}

impl Vm {
    /// For a host that can translate a function before it has run, when the program is about to `fork`. None unless
    /// that is worthwhile now. The host then names the objects that saved profiles [await](Vm::awaits), and offers
    /// each function that has inherited one.
    pub fn before_fork(&self) -> Option<AheadOfFork<'_>> {
        let forks = &self.0.forks;
        let options = self.agent().options();
        let is_named = options.service.is_some() || options.profile.is_some();
        let is_due = (forks.has_forked.replace(true) || is_named)
            && forks.has_candidates.get()
            && forks.rounds.get() < MOST_ROUNDS
            && self.cold_count().is_some();
        forks.rounds.update(|rounds| rounds + u32::from(is_due));
        is_due.then(|| AheadOfFork { vm: self, started: None, compiler: Compiler::default() })
    }
}

impl AheadOfFork<'_> {
    /// Compiles the function's code for calls on this thread, if an earlier process did, and this one has not.
    pub fn compile(
        &mut self,
        function: &Function,
        costs: &CostModel,
        translate: impl Fn(&mut Request),
    ) {
        let is_late = self.started.get_or_insert_with(Instant::now).elapsed() > LONGEST_DELAY;
        self.vm.0.forks.has_candidates.set(is_late);
        for _ in 0..MOST_BUILDS {
            if is_late || !self.vm.0.policy.skip_warm_up(function) {
                return;
            }
            if let Some(job) = self.vm.build(function, 0, &translate) {
                costs.note_compile(job.build_time);
                job.run(&mut self.compiler);
            }
        }
    }
}
