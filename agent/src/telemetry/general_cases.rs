//! Counts how often compiled code takes each general case, for the option `general-cases`.
//!
//! A profile shows the time in a host's routines, but not which missing fast path leads there. So the
//! host names each general case that it emits, and all sites with one name share a counter.

use crate::base::{fork, stderr};
use jitd_proto::printable;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The counters are boxed and never removed, since code has their addresses.
#[derive(Default)]
pub(crate) struct GeneralCases(Mutex<BTreeMap<String, Box<AtomicU64>>>);

impl GeneralCases {
    pub fn counter(&self, name: String) -> usize {
        let _no_fork = fork::hold_off();
        fork::lock(&self.0).entry(name).or_default().as_ptr().addr()
    }

    /// Writes those that ran to stderr, the most frequent first.
    pub fn report(&self) {
        let _no_fork = fork::hold_off();
        let counters = fork::lock(&self.0);
        let mut rows = Vec::from_iter(counters.iter().map(|(name, it)| (it.load(Relaxed), name)));
        rows.retain(|&(count, _)| count > 0);
        rows.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        let total: u64 = rows.iter().map(|(count, _)| count).sum();
        for (count, name) in rows {
            let share = 100.0 * count as f64 / total as f64;
            stderr::write(&format!("jitd: {count:>12} {share:>5.1}%  {}\n", printable(name)));
        }
    }
}
