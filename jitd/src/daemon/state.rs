//! The state that all of the daemon's tasks share.

use super::registry::Registry;
use super::scrapers::Scrapers;
use crate::store::Store;
use std::cell::RefCell;
use tokio::sync::watch;

pub struct Daemon {
    /// All tasks run on one thread, so a `RefCell` is enough. No borrow may be held across an
    /// `await`.
    pub registry: RefCell<Registry>,
    pub(super) scrapers: RefCell<Scrapers>,
    pub(super) store: Option<Store>,
    pub(super) stopping: watch::Sender<bool>,
}

impl Daemon {
    /// Completes once the daemon has begun to shut down.
    pub(super) async fn stopped(&self) {
        // The sender is ours, so this cannot fail.
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }
}
