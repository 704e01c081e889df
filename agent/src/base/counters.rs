//! What the agent counts.
//!
//! The totals are in a page that the daemon maps and reads by itself, so counting is one atomic addition.
//! The counts for each function are plain atomics too, which the link to the daemon hands out.

use crate::ir::Reason;
use jitd_proto::costs::{Holding, State};
use jitd_proto::counters::{Counter, Gauge, Snapshot, Timing};
use jitd_proto::counters::{deopt_slot, holding_slot, peak_slot, state_slot, topic_slot};
use jitd_proto::page::Page;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The slots of the gauges that are kept up as things change. The meter sets the others anew.
fn gauge_slots() -> impl Iterator<Item = usize> {
    let gauges = [Gauge::QueueLength, Gauge::CodeBytes, Gauge::CodeLimit, Gauge::Switches];
    let holdings = [Holding::Code, Holding::ExitTables].map(holding_slot);
    gauges.map(|gauge| gauge as usize).into_iter().chain(holdings)
}

pub(crate) struct Counters {
    page: Page,
    /// The gauges as they were at the last `fork`, since the parent goes on changing a shared page.
    saved_gauges: Box<[AtomicU64]>,
}

impl Counters {
    pub fn new(page: Page) -> Counters {
        Counters { page, saved_gauges: gauge_slots().map(|_| 0.into()).collect() }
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

    pub fn add_cpu_time(&self, state: State, time: Duration) {
        self.page.slot(state_slot(state)).fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// The time in all states so far.
    pub fn cpu_time(&self) -> Duration {
        let nanoseconds = State::ALL.map(|state| self.page.slot(state_slot(state)).load(Relaxed));
        Duration::from_nanos(nanoseconds.iter().sum())
    }

    /// Sets the total cost of the advice on a topic.
    pub fn raise_advice(&self, topic: &str, nanoseconds: u64) {
        if let Some(slot) = topic_slot(topic) {
            self.page.slot(slot).fetch_max(nanoseconds, Relaxed);
        }
    }

    pub fn bytes_of(&self, holding: Holding) -> &AtomicU64 {
        self.page.slot(holding_slot(holding))
    }

    /// Keeps the memory of each kind, if all together are more than ever.
    pub fn note_peak(&self) {
        let [now, peak] = [holding_slot, peak_slot]
            .map(|slot| Holding::ALL.map(|kind| self.page.slot(slot(kind))));
        let sum = |slots: [&AtomicU64; _]| slots.iter().map(|it| it.load(Relaxed)).sum::<u64>();
        if sum(now) > sum(peak) {
            peak.iter().zip(now).for_each(|(peak, now)| peak.store(now.load(Relaxed), Relaxed));
        }
    }

    pub fn gauge(&self, gauge: Gauge) -> &AtomicU64 {
        self.page.slot(gauge as usize)
    }

    pub fn read(&self) -> Snapshot {
        self.page.read()
    }

    /// Keeps the gauges for [`Counters::renew`], before a `fork`.
    pub fn save_gauges(&self) {
        for (slot, saved) in gauge_slots().zip(&self.saved_gauges) {
            saved.store(self.page.slot(slot).load(Relaxed), Relaxed);
        }
    }

    /// Gives a forked child a page of its own, and returns its file if it is shared. The child counts from
    /// zero, but has its parent's code, queue and switches.
    pub fn renew(&self) -> Option<OwnedFd> {
        let file = self.page.renew();
        for (slot, saved) in gauge_slots().zip(&self.saved_gauges) {
            self.page.slot(slot).store(saved.load(Relaxed), Relaxed);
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
