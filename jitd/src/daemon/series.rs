//! The accumulated counters of one service and VM, by cohort.
//!
//! A *cohort* is the processes that have one release, and whose JIT is either on or off. Each deploy brings a new one, so
//! those that no process has used for a while are retired. Their counts stay in the series' totals.

use jitd_proto::counters::Snapshot;
use jitd_proto::metrics::{self, Group};
use std::time::{Duration, Instant};

/// Past this, a new cohort retires the one that has been unused for longest.
const MAX_COHORTS: usize = 16;
/// A cohort that has been unused for less long is not retired even then, since its processes may be running.
const SHORTEST_RETIREMENT: Duration = Duration::from_secs(300);
/// The `release` label of the cohort that takes the releases for which there is no room.
const OVERFLOW: &str = "(other)";

struct Cohort {
    release: String,
    is_off: bool,
    totals: Snapshot,
    created_at: Instant,
    used_at: Instant,
}

pub struct Series {
    pub service: String,
    pub vm: String,
    cohorts: Vec<Cohort>,
    retired: Snapshot,
}

impl Series {
    pub fn new(service: String, vm: String) -> Series {
        Series { service, vm, cohorts: Vec::new(), retired: Snapshot::default() }
    }

    /// The index of the cohort that a process belongs to, if there is one yet.
    pub fn find(&self, release: &str, is_off: bool) -> Option<usize> {
        let find = |release| {
            self.cohorts.iter().position(|it| it.release == release && it.is_off == is_off)
        };
        find(release).or_else(|| find(OVERFLOW))
    }

    /// The totals that a process adds to. `release` is a label's value already.
    pub fn totals_for(&mut self, release: &str, is_off: bool) -> &mut Snapshot {
        let now = Instant::now();
        let own = self.cohorts.iter().position(|it| it.release == release && it.is_off == is_off);
        let index = own.unwrap_or_else(|| self.add_cohort(release, is_off, now));
        self.cohorts[index].used_at = now;
        &mut self.cohorts[index].totals
    }

    fn add_cohort(&mut self, mut release: &str, is_off: bool, now: Instant) -> usize {
        if self.cohorts.len() >= MAX_COHORTS {
            let oldest = (0..self.cohorts.len()).min_by_key(|&index| self.cohorts[index].used_at);
            match oldest.filter(|&index| now - self.cohorts[index].used_at >= SHORTEST_RETIREMENT) {
                Some(index) => self.retired.add(&self.cohorts.remove(index).totals),
                None if let Some(overflow) = self.find(OVERFLOW, is_off) => return overflow,
                None => release = OVERFLOW,
            }
        }
        let (release, totals) = (release.into(), Snapshot::default());
        self.cohorts.push(Cohort { release, is_off, totals, created_at: now, used_at: now });
        self.cohorts.len() - 1
    }

    /// Its counts, without any gauges. A cohort that was created after `shown_at` counts as zero.
    pub fn group(&self, user: &str, shown_at: Option<Instant>) -> Group {
        let cohort = |it: &Cohort| {
            let is_new = shown_at.is_some_and(|shown_at| it.created_at > shown_at);
            metrics::Cohort::new(
                it.release.clone(),
                it.is_off,
                if is_new { Snapshot::default() } else { it.totals.clone() },
            )
        };
        Group {
            service: self.service.clone(),
            vm: self.vm.clone(),
            user: user.into(),
            cohorts: self.cohorts.iter().map(cohort).collect(),
            retired: self.retired.clone(),
        }
    }
}
