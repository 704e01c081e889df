//! Tracks whether a store is up, for the metrics and the log. A store that is down is retried every
//! few seconds, so the log gets only changes of state and an occasional reminder.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long until the same problem is logged again.
const REMINDER_INTERVAL: Duration = Duration::from_secs(10 * 60);

/// The part of a store's health that `/metrics` reads from another thread.
#[derive(Default)]
pub struct Availability {
    pub is_up: AtomicU64,
    pub errors: AtomicU64,
}

/// The part of a store's health that its own thread keeps: what has been logged.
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

    /// Records the outcome of an attempt to use the store.
    pub fn record(&mut self, availability: &Availability, outcome: Result<(), String>) {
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
