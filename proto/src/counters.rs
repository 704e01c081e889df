//! The layout of the counter page: which 64-bit slot holds which number.
//!
//! The slots form ranges: counters, gauges, deopts by reason, histograms, and costs. Each range has
//! unused slots. A slot never changes its meaning; a later version takes unused ones, which an
//! older agent leaves at zero. So a daemon reads the pages of all versions in the same way.

use crate::costs::{Holding, State, TOPICS};
use std::ops::Range;
use std::time::Duration;

/// The number of slots that this build knows.
pub const SLOTS: usize = FIRST_PEAK + 8;

const FIRST_GAUGE: usize = 24;
const FIRST_DEOPT: usize = 32;
const FIRST_HISTOGRAM: usize = 64;
const HISTOGRAM_STRIDE: usize = 16;
const FIRST_STATE: usize = 176;
const FIRST_TOPIC: usize = 184;
const FIRST_HOLDING: usize = 192;
const FIRST_PEAK: usize = 200;
/// The slots whose numbers can fall.
const GAUGES: [Range<usize>; 2] = [FIRST_GAUGE..FIRST_DEOPT, FIRST_HOLDING..SLOTS];

const _: () = assert!(FIRST_HISTOGRAM + Timing::ALL.len() * HISTOGRAM_STRIDE <= FIRST_STATE);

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
    CachedCompiles = 10,
}

/// A number that can also fall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gauge {
    QueueLength = FIRST_GAUGE as isize,
    CodeBytes,
    CodeLimit,
    /// The [`crate::message::Switches`] that are on.
    Switches,
}

/// The reason that each deopt slot counts. The slots after these count as `other`. Saved profiles
/// hold indexes into this list too, so new reasons go at the end.
pub const REASONS: [&str; 22] = [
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
    "exception",
    "introspection",
    "tool",
    "guard",
    "uncompiled",
];

/// Whether exits for this reason are part of running any program, so that no change to it is called for.
pub fn is_routine_exit(reason: &str) -> bool {
    ["interrupt", "collect", "stack", "memory", "size"].contains(&reason)
}

/// The slot with the nanoseconds of CPU time in a state.
pub fn state_slot(state: State) -> usize {
    FIRST_STATE + state as usize
}

/// The slot with the nanoseconds that advice on a topic is about.
pub fn topic_slot(topic: &str) -> Option<usize> {
    TOPICS.iter().position(|&known| known == topic).map(|index| FIRST_TOPIC + index)
}

/// The slot with the bytes of a kind of memory.
pub fn holding_slot(holding: Holding) -> usize {
    FIRST_HOLDING + holding as usize
}

/// The slot with those bytes when all kinds together were at their peak.
pub fn peak_slot(holding: Holding) -> usize {
    FIRST_PEAK + holding as usize
}

/// The slot that counts `reason`. An unknown reason gets the last slot of the range.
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
    /// This and the rest are the phases of a compile. Only this one runs on the VM's thread.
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

/// The values of a page at one moment, or the sum of several pages.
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
        for (slot, value) in snapshot.0.iter_mut().zip(values) {
            *slot = value;
        }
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

    pub fn time_in(&self, state: State) -> Duration {
        Duration::from_nanos(self.0[state_slot(state)])
    }

    /// The time in all states.
    pub fn cpu_time(&self) -> Duration {
        Duration::from_nanos(sum(&self.0[FIRST_STATE..FIRST_TOPIC]))
    }

    pub fn advice_by_topic(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        TOPICS.into_iter().zip(self.0[FIRST_TOPIC..].iter().map(|&it| Duration::from_nanos(it)))
    }

    pub fn bytes_of(&self, holding: Holding) -> u64 {
        self.0[holding_slot(holding)]
    }

    pub fn peak_bytes_of(&self, holding: Holding) -> u64 {
        self.0[peak_slot(holding)]
    }

    /// Updates this snapshot to `now`, and adds each counter's growth to `totals`. A counter that
    /// has fallen, which only a faulty agent's can, keeps its old value so that totals never fall.
    pub fn advance(&mut self, now: &Snapshot, totals: &mut Snapshot) {
        for slot in 0..SLOTS {
            if GAUGES.iter().any(|gauges| gauges.contains(&slot)) {
                self.0[slot] = now.0[slot];
            } else if now.0[slot] > self.0[slot] {
                totals.0[slot] = totals.0[slot].saturating_add(now.0[slot] - self.0[slot]);
                self.0[slot] = now.0[slot];
            }
        }
    }

    pub fn add_gauges(&mut self, other: &Snapshot) {
        self.add_slots(other, GAUGES.into_iter().flatten());
    }

    pub fn add(&mut self, other: &Snapshot) {
        self.add_slots(other, 0..SLOTS);
    }

    fn add_slots(&mut self, other: &Snapshot, slots: impl Iterator<Item = usize>) {
        for slot in slots {
            self.0[slot] = self.0[slot].saturating_add(other.0[slot]);
        }
    }
}
