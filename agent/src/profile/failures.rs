//! The speculations that have failed in a function.
//!
//! When a guard fails often enough to have its unit discarded, that is recorded here, by instruction and
//! reason, whichever unit the function was inlined in. The first recompile has a wider profile and tries
//! again. After [`FAILURES_TO_GIVE_UP`], the instruction gets its general case, so recompiles converge.

use super::penalty::Penalty;
use crate::ir::{Pc, Reason};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::time::Duration;

pub(crate) const FAILURES_TO_GIVE_UP: u32 = 2;
/// How long the first failure takes to decay. It is far longer than a recompile takes to come about, or else
/// failures would never add up.
pub(crate) const FAILURE_DECAY_TIME: Duration = Duration::from_secs(10);

/// The two are not added up, or else a failure that one recompile mends would be given up on.
#[derive(Clone, Copy, Default)]
struct SiteFailures {
    own: Penalty,
    inherited: Penalty,
}

impl SiteFailures {
    fn worst(self, now: Duration) -> Penalty {
        std::cmp::max_by_key(self.inherited, self.own, |penalty| penalty.count(now))
    }
}

#[derive(Default)]
pub(crate) struct FailedSpeculations(RefCell<FxHashMap<(Pc, Reason), SiteFailures>>);

impl FailedSpeculations {
    pub fn at(&self, pc: Pc, reason: Reason, now: Duration) -> Penalty {
        self.0.borrow().get(&(pc, reason)).map(|it| it.worst(now)).unwrap_or_default()
    }

    /// Without memory, the failure is forgotten. The entry's back-off still ends the recompiles.
    pub fn record(&self, pc: Pc, reason: Reason, now: Duration) {
        let mut sites = self.0.borrow_mut();
        if sites.try_reserve(1).is_ok() {
            sites.entry((pc, reason)).or_default().own.add(now, FAILURE_DECAY_TIME);
        }
    }

    /// Takes over the failures that an earlier process has saved.
    pub fn inherit(&self, pc: Pc, reason: Reason, count: u32, now: Duration) {
        let mut inherited = Penalty::default();
        for _ in 0..count.min(FAILURES_TO_GIVE_UP) {
            inherited.add(now, FAILURE_DECAY_TIME);
        }
        self.0.borrow_mut().entry((pc, reason)).or_default().inherited = inherited;
    }

    /// All that have not decayed.
    pub fn counts(&self, now: Duration) -> FxHashMap<(Pc, Reason), u32> {
        let sites = self.0.borrow();
        let counts = sites.iter().map(|(&at, failures)| (at, failures.worst(now).count(now)));
        counts.filter(|&(_, count)| count > 0).collect()
    }
}
