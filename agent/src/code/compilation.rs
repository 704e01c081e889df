//! One unit on its way from a request to installed code, as far as threads share it. It is compiled on
//! the pool, and may be invalidated from any thread.

use super::installed::InstalledCode;
use super::lifecycle::{self, Failure, Lifecycle};
use crate::base::context::Context;
use crate::base::counters::FunctionCounts;
use crate::base::event::Event;
use crate::base::fork;
use jitd_proto::counters::{Counter, Timing};
use std::fmt::Display;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub(crate) type Status<'a> = lifecycle::Status<'a, InstalledCode>;

pub(crate) struct Compilation {
    /// As the log and the option `only` have it.
    pub number: u64,
    /// The function, its file and the entry's line.
    pub name: String,
    pub lifecycle: Lifecycle<InstalledCode>,
    /// Why the compile failed.
    pub problem: OnceLock<String>,
    /// How often the interpreter has wanted this code since it was queued.
    priority: AtomicU32,
    /// None without a link to a daemon, or when that has no room for another function.
    counts: Option<Arc<FunctionCounts>>,
}

impl Compilation {
    pub fn new(number: u64, name: String, counts: Option<Arc<FunctionCounts>>) -> Compilation {
        let (problem, priority) = Default::default();
        Compilation { number, name, lifecycle: Lifecycle::new(), problem, priority, counts }
    }

    /// The bytes of its code and tables, which are none until it is installed.
    pub fn size(&self) -> usize {
        self.lifecycle.code().map_or(0, |code| code.share.bytes)
    }

    /// The addresses that a frame in this code can return to.
    pub fn return_addresses(&self) -> Option<Range<usize>> {
        let Range { start, end } = self.lifecycle.code()?.instructions();
        Some(start + 1..end)
    }

    pub fn priority(&self) -> u32 {
        self.priority.load(Relaxed)
    }

    pub fn raise_priority(&self) {
        self.priority.store(self.priority().saturating_add(1), Relaxed);
    }

    /// Cancels the compile, or turns each patchpoint of the installed code into a jump to its exit.
    /// The caller holds off forks.
    pub fn invalidate(&self, context: &Context, cause: &dyn Fn() -> String) {
        self.lifecycle.invalidate(|code| {
            let started = Instant::now();
            code.memory.patch(&code.patchpoints);
            context.counters.add_time(Timing::Patch, started.elapsed());
            context.counters.add(Counter::Invalidations, 1);
            context.counters.add(Counter::Patches, code.patchpoints.len());
            self.count(|counts| &counts.invalidations, 1);
            let (unit, name) = (self.number, &self.name);
            context.publish(|| Event::Invalidation { unit, name: name.clone(), cause: cause() });
        });
    }

    /// Adds to one of the counts of the unit's function.
    pub fn count(&self, which: fn(&FunctionCounts) -> &AtomicU64, amount: usize) {
        if let Some(counts) = &self.counts {
            which(counts).fetch_add(amount as u64, Relaxed);
        }
    }

    /// Counts and publishes new code.
    pub fn report_success(
        &self,
        context: &Context,
        code: &InstalledCode,
        build_time: Duration,
        compile_time: Duration,
    ) {
        let (unit, bytes) = (self.number, code.memory.addresses().len());
        context.counters.add(Counter::Compiles, 1);
        self.count(|counts| &counts.compiles, 1);
        self.count(|counts| &counts.code_bytes, bytes);
        context.publish(|| Event::Compile {
            unit,
            name: self.name.clone(),
            bytes,
            build_time,
            compile_time,
        });
    }

    /// Counts and publishes a failure, for a caller that is already ending the compile.
    pub fn report_failure(&self, context: &Context, problem: impl Display) -> Failure {
        context.counters.add(Counter::CompileFailures, 1);
        self.count(|counts| &counts.compile_failures, 1);
        let (unit, problem) = (self.number, self.problem.get_or_init(|| problem.to_string()));
        context.publish(|| Event::Abort {
            unit,
            name: self.name.clone(),
            problem: problem.clone(),
        });
        Failure::Permanent
    }

    /// Ends the compile for good.
    pub fn fail(&self, context: &Context, problem: impl Display) {
        let _no_fork = fork::hold_off();
        let failure = self.report_failure(context, problem);
        self.lifecycle.finish(|| Err(failure));
    }
}
