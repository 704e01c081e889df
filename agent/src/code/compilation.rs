//! One unit's code, as far as threads share it: compiled on the pool, invalidated from anywhere.
//!
//! A body depends on an assumption from the moment that the host reads the assumed value. So a
//! change at any time after that read either cancels the compile or patches the code, even if the
//! value has since changed back.

use crate::code::installed::Installed;
use crate::code::lifecycle::{self, Failure, Lifecycle};
use crate::telemetry::link::FunctionCounts;
use crate::{Agent, Event};
use jitd_proto::counters::{Counter, Timing};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub(crate) type Status<'a> = lifecycle::Status<'a, Installed>;

pub(crate) struct Body {
    pub number: u64,
    /// The function, its file and the entry's line.
    pub name: String,
    pub lifecycle: Lifecycle<Installed>,
    /// Why the compile failed.
    pub problem: OnceLock<String>,
    heat: AtomicU32,
    /// None without a link, or when its ledger is full.
    counts: Option<Arc<FunctionCounts>>,
}

impl Body {
    pub fn new(number: u64, name: String, counts: Option<Arc<FunctionCounts>>) -> Body {
        let (problem, heat) = Default::default();
        Body { number, name, lifecycle: Lifecycle::new(), problem, heat, counts }
    }

    /// In bytes, which are none until the code is installed.
    pub fn size(&self) -> usize {
        self.lifecycle.code().map_or(0, |installed| installed.placed.length)
    }

    pub fn return_addresses(&self) -> Option<Range<usize>> {
        let Range { start, end } = self.lifecycle.code()?.instructions();
        Some(start + 1..end)
    }

    /// How often the interpreter has wanted this code since it was queued.
    pub fn heat(&self) -> u32 {
        self.heat.load(Ordering::Relaxed)
    }

    pub fn warm(&self) {
        self.heat.store(self.heat().saturating_add(1), Ordering::Relaxed);
    }

    pub fn invalidate(&self, agent: &Agent, cause: &dyn Fn() -> String) {
        self.lifecycle.invalidate(|installed| {
            let started = Instant::now();
            installed.placed.patch(&installed.patchpoints);
            agent.counters().add_time(Timing::Patch, started.elapsed());
            agent.counters().add(Counter::Invalidations, 1);
            agent.counters().add(Counter::Patches, installed.patchpoints.len());
            self.count(|counts| &counts.invalidations, 1);
            let (unit, name) = (self.number, &self.name);
            agent.announce(|| Event::Invalidation { unit, name: name.clone(), cause: cause() });
        });
    }

    pub fn count(&self, which: fn(&FunctionCounts) -> &AtomicU64, amount: usize) {
        self.counts
            .as_deref()
            .map(|counts| which(counts).fetch_add(amount as u64, Ordering::Relaxed));
    }

    pub fn report_failure(&self, agent: &Agent, problem: impl std::fmt::Display) -> Failure {
        agent.counters().add(Counter::CompileFailures, 1);
        self.count(|counts| &counts.compile_failures, 1);
        let problem = self.problem.get_or_init(|| problem.to_string()).clone();
        agent.announce(|| Event::Abort { unit: self.number, name: self.name.clone(), problem });
        Failure::Lasting
    }

    pub fn fail(&self, agent: &Agent, problem: impl std::fmt::Display) {
        let _no_fork = crate::base::fork::hold_off();
        let failure = self.report_failure(agent, problem);
        self.lifecycle.finish(|| Err(failure));
    }
}
