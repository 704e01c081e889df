//! The store's metrics, and the log lines that say when it is of no use.

use jitd_proto::metrics::Exposition;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A problem that stays, or keeps coming back, is logged again after so long.
const REMINDER_INTERVAL: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct StoreMetrics {
    pub bytes: AtomicU64,
    pub entries: AtomicU64,
    pub writes: AtomicU64,
    /// Damaged, faded and evicted.
    pub removed: [AtomicU64; 3],
    /// Misses and hits.
    pub recalls: [AtomicU64; 2],
    pub pushed: AtomicU64,
    pub pulled: AtomicU64,
    pub local: Availability,
    pub fleet: Availability,
}

#[derive(Default)]
pub struct Availability {
    is_up: AtomicU64,
    pub errors: AtomicU64,
}

pub struct Health {
    store: String,
    /// The last problem that was logged, and when.
    logged: Option<(String, Instant)>,
    is_logged_as_up: bool,
}

impl Health {
    pub fn of(store: impl ToString) -> Health {
        Health { store: store.to_string(), logged: None, is_logged_as_up: false }
    }

    pub fn note(&mut self, availability: &Availability, outcome: Result<(), String>) {
        availability.is_up.store(outcome.is_ok().into(), Relaxed);
        let store = &self.store;
        let Err(problem) = outcome else {
            if !std::mem::replace(&mut self.is_logged_as_up, true) {
                tracing::info!(?store, "keeping profiles");
            }
            return;
        };
        availability.errors.fetch_add(1, Relaxed);
        if self
            .logged
            .as_ref()
            .is_none_or(|(last, at)| *last != problem || at.elapsed() > REMINDER_INTERVAL)
        {
            tracing::warn!(?store, ?problem, "going on without this store, and trying it again");
            (self.logged, self.is_logged_as_up) = (Some((problem, Instant::now())), false);
        }
    }
}

impl StoreMetrics {
    pub fn expose(&self, page: &mut Exposition, limit: u64, has_fleet: bool) {
        let read = |tally: &AtomicU64| tally.load(Relaxed) as f64;
        let plain = |tally| [(Vec::new(), read(tally))];
        let by = |label, pairs: &[(&'static str, &AtomicU64)]| {
            pairs
                .iter()
                .map(|&(value, tally)| (vec![(label, value)], read(tally)))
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
        let ([damaged, faded, evicted], [miss, hit]) = (&self.removed, &self.recalls);
        page.counter(
            "jitd_store_removed_total",
            "Profiles that were not kept.",
            by("cause", &[("damaged", damaged), ("faded", faded), ("full", evicted)]),
        );
        page.counter(
            "jitd_store_recalls_total",
            "Processes that asked for their service's profiles.",
            by("result", &[("hit", hit), ("miss", miss)]),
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
}
