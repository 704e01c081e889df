//! The store's counters. Its threads update them, and the daemon's thread reads them at a scrape.

use super::health::Availability;
use jitd_proto::metrics::Exposition;
use jitd_proto::profile::{self, Profile, Record};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct StoreMetrics {
    pub bytes: AtomicU64,
    pub entries: AtomicU64,
    pub writes: AtomicU64,
    pub damaged: AtomicU64,
    pub expired: AtomicU64,
    pub evicted: AtomicU64,
    pub hits: AtomicU64,
    pub misses: AtomicU64,
    pub pushed: AtomicU64,
    pub pulled: AtomicU64,
    pub local: Availability,
    pub fleet: Availability,
}

impl StoreMetrics {
    pub fn expose(&self, page: &mut Exposition, limit: u64, has_fleet: bool) {
        let read = |counter: &AtomicU64| counter.load(Relaxed) as f64;
        let plain = |counter| [(Vec::new(), read(counter))];
        let by = |label, pairs: &[(&'static str, &AtomicU64)]| {
            pairs
                .iter()
                .map(|&(value, counter)| (vec![(label, value)], read(counter)))
                .collect::<Vec<_>>()
        };
        let stores =
            &[("local", &self.local), ("fleet", &self.fleet)][..1 + usize::from(has_fleet)];
        let by_store = |part: fn(&Availability) -> &AtomicU64| {
            by("store", &stores.iter().map(|&(name, it)| (name, part(it))).collect::<Vec<_>>())
        };
        page.gauge(
            "jitd_store_up",
            "Whether the store of profiles can be read and written.",
            by_store(|it| &it.is_up),
        );
        page.counter(
            "jitd_store_errors_total",
            "Reads and writes that failed or were dropped.",
            by_store(|it| &it.errors),
        );
        page.gauge(
            "jitd_store_profiles",
            "Functions that the local store has a profile of.",
            plain(&self.entries),
        );
        page.gauge("jitd_store_bytes", "The size of those profiles.", plain(&self.bytes));
        page.gauge("jitd_store_limit_bytes", "The cap on that size.", [(Vec::new(), limit as f64)]);
        page.counter(
            "jitd_store_writes_total",
            "Profiles written to the local store.",
            plain(&self.writes),
        );
        page.counter(
            "jitd_store_removed_total",
            "Profiles that were not kept.",
            by(
                "cause",
                &[("damaged", &self.damaged), ("faded", &self.expired), ("full", &self.evicted)],
            ),
        );
        page.counter(
            "jitd_store_recalls_total",
            "Processes that asked for their service's profiles.",
            by("result", &[("hit", &self.hits), ("miss", &self.misses)]),
        );
        page.counter(
            "jitd_store_shared_total",
            "Profiles that brought news to the fleet's store, or from it.",
            by(
                "direction",
                &[("pushed", &self.pushed), ("pulled", &self.pulled)][..2 * usize::from(has_fleet)],
            ),
        );
    }

    /// Decodes a stream of records. Damaged ones are counted and left out.
    pub fn decode_counting_damage<'a>(
        &'a self,
        records: &'a [u8],
    ) -> impl Iterator<Item = Profile> + 'a {
        profile::records(records).filter_map(|record| {
            let decoded = record.and_then(Record::decode);
            if decoded.is_err() {
                self.damaged.fetch_add(1, Relaxed);
            }
            decoded.ok()
        })
    }
}
