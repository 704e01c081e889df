//! What each slot of the counter page means. A slot never changes its meaning; a later version
//! takes unused ones, which an older agent leaves at zero.

use std::time::Duration;

/// The slots that this build knows.
pub const SLOTS: usize = FIRST_HISTOGRAM + Timing::ALL.len() * HISTOGRAM_STRIDE;

const FIRST_GAUGE: usize = 24;
const FIRST_DEOPT: usize = 32;
const FIRST_HISTOGRAM: usize = 64;
const HISTOGRAM_STRIDE: usize = 16;

/// A number that only grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Counter {
    Compiles = 0,
    CompileFailures = 1,
    CallEntries = 2,
    OsrEntries = 3,
    Invalidations = 4,
    Patches = 5,
    Evictions = 6,
    DroppedEvents = 7,
    WarmFunctions = 8,
    WarmCompiles = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gauge {
    QueueLength = FIRST_GAUGE as isize,
    CodeBytes,
    CodeLimit,
    /// The [`crate::message::Switches`] that are on.
    Switches,
}

/// The reason that each deopt slot counts. The slots after these count as `other`.
pub const REASONS: [&str; 17] = [
    "type",
    "target",
    "shape",
    "bounds",
    "range",
    "arity",
    "override",
    "unreached",
    "invalidated",
    "interrupt",
    "stack",
    "collect",
    "memory",
    "watched",
    "forced",
    "size",
    "unsupported",
];

pub fn deopt_slot(reason: &str) -> usize {
    FIRST_DEOPT
        + REASONS
            .iter()
            .position(|&known| known == reason)
            .unwrap_or(FIRST_HISTOGRAM - FIRST_DEOPT - 1)
}

/// A histogram of durations: a slot for each bucket, one for longer, and the sum in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timing {
    QueueWait,
    Patch,
    /// The phases of a compile. Only the first runs on the VM's thread.
    Build,
    Optimize,
    Allocate,
    Emit,
    Install,
}

/// The upper bound of each bucket.
pub const BUCKET_MICROS: [u64; 11] =
    [10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000];

impl Timing {
    pub const ALL: [Timing; 7] = {
        use Timing::*;
        [QueueWait, Patch, Build, Optimize, Allocate, Emit, Install]
    };

    fn first_slot(self) -> usize {
        FIRST_HISTOGRAM + self as usize * HISTOGRAM_STRIDE
    }

    pub fn bucket_slot(self, duration: Duration) -> usize {
        self.first_slot()
            + BUCKET_MICROS.partition_point(|&bound| Duration::from_micros(bound) < duration)
    }

    pub fn sum_slot(self) -> usize {
        self.first_slot() + BUCKET_MICROS.len() + 1
    }
}

/// The values of a page at one moment, or a sum of such.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot(Box<[u64; SLOTS]>);

impl Default for Snapshot {
    fn default() -> Snapshot {
        Snapshot(Box::new([0; SLOTS]))
    }
}

/// Slots past the known ones are dropped, and missing ones are zero.
impl FromIterator<u64> for Snapshot {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Snapshot {
        let mut snapshot = Snapshot::default();
        snapshot.0.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        snapshot
    }
}

fn sum(values: &[u64]) -> u64 {
    values.iter().copied().fold(0, u64::saturating_add)
}

impl Snapshot {
    pub fn slots(&self) -> &[u64] {
        &*self.0
    }

    pub fn counter(&self, counter: Counter) -> u64 {
        self.0[counter as usize]
    }

    pub fn gauge(&self, gauge: Gauge) -> u64 {
        self.0[gauge as usize]
    }

    pub fn deopts(&self) -> u64 {
        sum(&self.0[FIRST_DEOPT..FIRST_HISTOGRAM])
    }

    pub fn deopts_by_reason(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let (named, others) = self.0[FIRST_DEOPT..FIRST_HISTOGRAM].split_at(REASONS.len());
        REASONS
            .into_iter()
            .zip(named.iter().copied())
            .chain(Some(("other", sum(others))).filter(|other| other.1 > 0))
    }

    /// The count in each bucket, then the count of longer durations.
    pub fn buckets(&self, timing: Timing) -> &[u64] {
        &self.0[timing.first_slot()..timing.sum_slot()]
    }

    pub fn total_time(&self, timing: Timing) -> Duration {
        Duration::from_nanos(self.0[timing.sum_slot()])
    }

    /// Moves on to `now`, and adds what the counters grew by to `totals`. A counter that has
    /// fallen, as only a lying agent's can, stays where it was.
    pub fn advance(&mut self, now: &Snapshot, totals: &mut Snapshot) {
        for slot in 0..SLOTS {
            if (FIRST_GAUGE..FIRST_DEOPT).contains(&slot) {
                self.0[slot] = now.0[slot];
            } else if now.0[slot] > self.0[slot] {
                totals.0[slot] = totals.0[slot].saturating_add(now.0[slot] - self.0[slot]);
                self.0[slot] = now.0[slot];
            }
        }
    }

    pub fn add_gauges(&mut self, other: &Snapshot) {
        (FIRST_GAUGE..FIRST_DEOPT)
            .for_each(|slot| self.0[slot] = self.0[slot].saturating_add(other.0[slot]));
    }
}
