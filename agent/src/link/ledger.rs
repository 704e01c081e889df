//! Counts by function and by deopt site, for the daemon.
//!
//! A VM looks an entry up once, and from then on only adds to its words. So a storm of deopts makes
//! one message for each site and interval, and no count is lost when a message is.

use super::lock;
use jitd_proto::Message;
use jitd_proto::message::{FunctionReport, Place, Site, SiteReport};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// The most functions, and the most sites. Events at others are counted as dropped.
const MAX_ENTRIES: usize = 4096;

#[derive(Default)]
pub(crate) struct FunctionCounts {
    pub compiles: AtomicU64,
    pub compile_failures: AtomicU64,
    pub deopts: AtomicU64,
    pub invalidations: AtomicU64,
    pub code_bytes: AtomicU64,
}

impl FunctionCounts {
    fn all(&self) -> [&AtomicU64; 5] {
        [
            &self.compiles,
            &self.compile_failures,
            &self.deopts,
            &self.invalidations,
            &self.code_bytes,
        ]
    }
}

pub(crate) type SiteCount = AtomicU64;

#[derive(Default)]
struct Entry<T> {
    counts: Arc<T>,
    /// The sum of the counts in the last report that was sent, and in the last that was dropped.
    sent: u64,
    dropped: u64,
    history: u64,
}

impl<T> Entry<T> {
    /// Returns whether news was dropped. The next round tries again with what is then true.
    fn report(&mut self, sum: u64, send: impl FnOnce(u64) -> bool) -> bool {
        if sum == self.sent || send(self.history) {
            self.sent = sum;
            return false;
        }
        std::mem::replace(&mut self.dropped, sum) != sum
    }
}

#[derive(Default)]
struct Tables {
    functions: FxHashMap<Place, Entry<FunctionCounts>>,
    sites: FxHashMap<Site, Entry<SiteCount>>,
}

#[derive(Default)]
pub(crate) struct Ledger(Mutex<Tables>);

fn counts_for<K: Eq + Hash, T: Default>(
    table: &mut FxHashMap<K, Entry<T>>,
    key: K,
) -> Option<Arc<T>> {
    (table.len() < MAX_ENTRIES || table.contains_key(&key))
        .then(|| table.entry(key).or_default().counts.clone())
}

impl Ledger {
    pub fn function(&self, place: Place) -> Option<Arc<FunctionCounts>> {
        counts_for(&mut lock(&self.0).functions, place)
    }

    pub fn site(&self, site: Site) -> Option<Arc<SiteCount>> {
        counts_for(&mut lock(&self.0).sites, site)
    }

    pub(super) fn hold(&self) -> impl Sized {
        lock(&self.0)
    }

    /// Has everything sent again, on a new connection.
    pub(super) fn restate(&self, is_history: bool) {
        let mut tables = lock(&self.0);
        tables.functions.values_mut().for_each(|entry| entry.sent = 0);
        for entry in tables.sites.values_mut() {
            (entry.sent, entry.history) =
                (0, if is_history { entry.counts.load(Relaxed) } else { 0 });
        }
    }

    pub(super) fn reset(&self) {
        let tables = lock(&self.0);
        let functions = tables.functions.values().flat_map(|entry| entry.counts.all());
        functions
            .chain(tables.sites.values().map(|entry| &*entry.counts))
            .for_each(|count| count.store(0, Relaxed));
    }

    /// Offers a report of each entry that has changed, and returns how many were dropped.
    pub(super) fn report_changes(&self, mut offer: impl FnMut(&Message) -> bool) -> usize {
        let (mut tables, mut dropped) = (lock(&self.0), 0);
        for (site, entry) in &mut tables.sites {
            let count = entry.counts.load(Relaxed);
            dropped += usize::from(entry.report(count, |history| {
                offer(&Message::Site(SiteReport { site: site.clone(), count, history }))
            }));
        }
        for (place, entry) in &mut tables.functions {
            let counts @ [compiles, compile_failures, deopts, invalidations, code_bytes] =
                entry.counts.all().map(|count| count.load(Relaxed));
            let report = || FunctionReport {
                place: place.clone(),
                compiles,
                compile_failures,
                deopts,
                invalidations,
                code_bytes,
            };
            dropped += usize::from(
                entry.report(counts.iter().sum(), |_| offer(&Message::Function(report()))),
            );
        }
        dropped
    }
}
