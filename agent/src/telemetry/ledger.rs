//! Counts by function, deopt site and finding, for the daemon, and the time at each finding.
//!
//! A VM looks an entry up once, and from then on only adds to its words. So a storm of deopts makes
//! one message for each site and interval, and no count is lost when a message is.

use crate::base::counters::{Counters, FunctionCounts, SiteId};
use crate::base::fork::lock;
use crate::profile::function::FunctionInfo;
use jitd_proto::Message;
use jitd_proto::costs::{NOT_COMPILED, TOPICS, cost_of_advice};
use jitd_proto::message::{
    Finding, FindingReport, FunctionReport, Measured, OBSTACLE, Place, Site, SiteReport,
};
use rustc_hash::FxHashMap;
use std::collections::TryReserveError;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

/// The most functions, sites and findings, each. Events at others are counted as dropped.
const MAX_ENTRIES: usize = 4096;

struct Entry<T> {
    counts: T,
    /// The sum of the counts in the last report that was sent, and in the last that was dropped.
    sent: u64,
    dropped: u64,
    /// The part of the count that was made before the current connection.
    history: u64,
}

impl<T> Entry<T> {
    fn new(counts: T) -> Entry<T> {
        Entry { counts, sent: 0, dropped: 0, history: 0 }
    }

    /// Sends a report if the counts have changed, and returns whether a change was dropped. The next round tries again with what is then true.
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
    functions: FxHashMap<Place, Entry<Arc<FunctionCounts>>>,
    sites: FxHashMap<Site, Entry<SiteId>>,
    findings: FxHashMap<Finding, Entry<Arc<AtomicU64>>>,
    /// The nanoseconds that samples have found at each spot that has a finding.
    times: FxHashMap<Spot, u64>,
}

/// A line, or the whole function that is defined there. Its file is only hashed, so that a sample allocates nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Spot {
    file: u64,
    line: u32,
    is_function: bool,
}

impl Spot {
    fn new(file: &str, line: u32, is_function: bool) -> Spot {
        /// A finding has only the end of a long path.
        const HASHED_BYTES: usize = jitd_proto::MAX_NAME / 2;
        let end = &file.as_bytes()[file.len().saturating_sub(HASHED_BYTES)..];
        Spot { file: xxhash_rust::xxh3::xxh3_64(end), line, is_function }
    }

    fn of(Finding { place, topic, .. }: &Finding) -> Spot {
        Spot::new(&place.file, place.line, topic == NOT_COMPILED)
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    tables: Mutex<Tables>,
    /// Made with the first function's entry, since an exit cannot count on getting memory.
    site_counts: OnceLock<Box<[AtomicU64]>>,
    has_findings: AtomicBool,
}

/// The place as the protocol can carry it.
pub(crate) fn clipped_place(Place { function, file, line, .. }: &Place) -> Place {
    Place::new(jitd_proto::clipped(function), jitd_proto::clipped(file), *line)
}

fn counts_for<K: Eq + Hash, T: Clone>(
    table: &mut FxHashMap<K, Entry<T>>,
    key: K,
    fresh: impl FnOnce() -> T,
) -> Option<T> {
    if table.len() >= MAX_ENTRIES && !table.contains_key(&key) {
        return None;
    }
    Some(table.entry(key).or_insert_with(|| Entry::new(fresh())).counts.clone())
}

impl Ledger {
    pub fn function(&self, place: Place) -> Option<Arc<FunctionCounts>> {
        let mut tables = lock(&self.tables);
        self.site_counts.get_or_init(|| (0..MAX_ENTRIES).map(|_| AtomicU64::new(0)).collect());
        counts_for(&mut tables.functions, place, Arc::default)
    }

    /// Compiled code adds to the counter without a lock, so VMs on several threads may lose some of the count.
    pub fn finding(&self, finding: Finding) -> Option<Arc<AtomicU64>> {
        let (mut tables, spot) = (lock(&self.tables), Spot::of(&finding));
        let is_advice = finding.topic != OBSTACLE;
        let counter = counts_for(&mut tables.findings, finding, Arc::default)?;
        if is_advice {
            tables.times.entry(spot).or_default();
            self.has_findings.store(true, Relaxed);
        }
        Some(counter)
    }

    pub fn has_findings(&self) -> bool {
        self.has_findings.load(Relaxed)
    }

    /// Adds the time of a sample to the findings at its line and on its function.
    pub fn add_time(&self, function: &FunctionInfo, line: u32, time: Duration) {
        let times = &mut lock(&self.tables).times;
        for (line, is_function) in [(line, false), (function.line, true)] {
            if let Some(sum) = times.get_mut(&Spot::new(&function.file, line, is_function)) {
                *sum += time.as_nanos() as u64;
            }
        }
    }

    /// Puts the cost of each topic on the counter page.
    pub fn add_up_advice(&self, counters: &Counters) {
        let (tables, mut costs) = (lock(&self.tables), [0u64; TOPICS.len()]);
        for (finding, entry) in &tables.findings {
            let estimate = entry.counts.load(Relaxed).saturating_mul(finding.nanoseconds);
            if let Some(topic) =
                TOPICS.iter().position(|&it| it == finding.topic).filter(|_| estimate > 0)
            {
                let measured = tables.times.get(&Spot::of(finding)).copied().unwrap_or(0);
                costs[topic] =
                    costs[topic].saturating_add(cost_of_advice(&finding.topic, estimate, measured));
            }
        }
        TOPICS.iter().zip(costs).for_each(|(topic, cost)| counters.raise_advice(topic, cost));
    }

    /// Gives none if the ledger is full, or has no function yet.
    pub fn site(&self, site: Site) -> Result<Option<SiteId>, TryReserveError> {
        let sites = &mut lock(&self.tables).sites;
        if self.site_counts.get().is_none() {
            return Ok(None);
        }
        sites.try_reserve(1)?;
        let next = SiteId(sites.len());
        Ok(counts_for(sites, site, || next))
    }

    pub fn count(&self, site: SiteId) {
        self.counter(site).fetch_add(1, Relaxed);
    }

    fn counter(&self, SiteId(index): SiteId) -> &AtomicU64 {
        &self.site_counts.get().expect("no site is given out before this is made")[index]
    }

    pub(super) fn hold(&self) -> impl Sized {
        lock(&self.tables)
    }

    /// Has everything sent again, on a new connection.
    pub(super) fn resend_all(&self, is_history: bool) {
        let mut tables = lock(&self.tables);
        tables.functions.values_mut().for_each(|entry| entry.sent = 0);
        tables.findings.values_mut().for_each(|entry| entry.sent = 0);
        for entry in tables.sites.values_mut() {
            (entry.sent, entry.history) =
                (0, if is_history { self.counter(entry.counts).load(Relaxed) } else { 0 });
        }
    }

    pub(super) fn reset(&self) {
        let mut tables = lock(&self.tables);
        tables.times.values_mut().for_each(|time| *time = 0);
        let functions = tables.functions.values().flat_map(|entry| entry.counts.all());
        functions
            .chain(tables.sites.values().map(|entry| self.counter(entry.counts)))
            .chain(tables.findings.values().map(|entry| &*entry.counts))
            .for_each(|count| count.store(0, Relaxed));
    }

    /// Offers a report of each entry that has changed, and returns how many were dropped.
    pub(super) fn report_changes(&self, mut offer: impl FnMut(&Message) -> bool) -> usize {
        let (mut tables, mut dropped) = (lock(&self.tables), 0);
        for (site, entry) in &mut tables.sites {
            let count = self.counter(entry.counts).load(Relaxed);
            dropped += usize::from(entry.report(count, |history| {
                offer(&Message::Site(SiteReport { site: site.clone(), count, history }))
            }));
        }
        let Tables { findings, times, .. } = &mut *tables;
        for (finding, entry) in findings {
            let count = entry.counts.load(Relaxed);
            dropped += usize::from(entry.report(count, |_| {
                let nanoseconds = times.get(&Spot::of(finding)).copied().unwrap_or(0);
                let measured =
                    || Message::Measured(Measured { finding: finding.clone(), nanoseconds });
                offer(&Message::Finding(FindingReport { finding: finding.clone(), count }))
                    && (nanoseconds == 0 || offer(&measured()))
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
