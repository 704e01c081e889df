//! What the agent counts.
//!
//! The totals are in a page that the daemon maps and reads by itself, so counting is one atomic addition.
//! The counts for each function are plain atomics too, which the link to the daemon hands out.

use crate::ir::Reason;
use jitd_proto::counters::{Counter, Gauge, Snapshot, Timing, deopt_slot};
use jitd_proto::page::Page;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const GAUGES: [Gauge; 4] =
    [Gauge::QueueLength, Gauge::CodeBytes, Gauge::CodeLimit, Gauge::Switches];

pub(crate) struct Counters {
    page: Page,
    /// The gauges as they were at the last `fork`, since the parent goes on changing a shared page.
    saved_gauges: [AtomicU64; GAUGES.len()],
}

impl Counters {
    pub fn new(page: Page) -> Counters {
        Counters { page, saved_gauges: Default::default() }
    }

    pub fn add(&self, counter: Counter, amount: usize) {
        self.page.slot(counter as usize).fetch_add(amount as u64, Relaxed);
    }

    pub fn add_deopt(&self, reason: Reason) {
        self.page.slot(deopt_slot(reason.into())).fetch_add(1, Relaxed);
    }

    pub fn add_time(&self, timing: Timing, duration: Duration) {
        self.page.slot(timing.bucket_slot(duration)).fetch_add(1, Relaxed);
        self.page.slot(timing.sum_slot()).fetch_add(duration.as_nanos() as u64, Relaxed);
    }

    pub fn gauge(&self, gauge: Gauge) -> &AtomicU64 {
        self.page.slot(gauge as usize)
    }

    pub fn read(&self) -> Snapshot {
        self.page.read()
    }

    /// Keeps the gauges for [`Counters::renew`], before a `fork`.
    pub fn save_gauges(&self) {
        for (gauge, saved) in GAUGES.into_iter().zip(&self.saved_gauges) {
            saved.store(self.gauge(gauge).load(Relaxed), Relaxed);
        }
    }

    /// Gives a forked child a page of its own, and returns its file if it is shared. The child counts from
    /// zero, but has its parent's code, queue and switches.
    pub fn renew(&self) -> Option<OwnedFd> {
        let file = self.page.renew();
        for (gauge, saved) in GAUGES.into_iter().zip(&self.saved_gauges) {
            self.gauge(gauge).store(saved.load(Relaxed), Relaxed);
        }
        file
    }
}

/// The counts of one guest function, over all of its units.
#[derive(Default)]
pub(crate) struct FunctionCounts {
    pub compiles: AtomicU64,
    pub compile_failures: AtomicU64,
    pub deopts: AtomicU64,
    pub invalidations: AtomicU64,
    pub code_bytes: AtomicU64,
}

impl FunctionCounts {
    pub fn all(&self) -> [&AtomicU64; 5] {
        let FunctionCounts { compiles, compile_failures, deopts, invalidations, code_bytes } = self;
        [compiles, compile_failures, deopts, invalidations, code_bytes]
    }
}

/// The index of the counter for one place and reason of deopts.
#[derive(Clone, Copy)]
pub(crate) struct SiteId(pub usize);
