//! Remembers when each Prometheus has last scraped.
//!
//! `increase()` and `rate()` know nothing of a counter before its first sample. A service whose first run ends between
//! two scrapes would thus never show. So a Prometheus gets each new series as zero first, and its counts from the next
//! scrape on. Any other reader gets them at once.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

/// The header by which Prometheus, and the collectors that follow it, are known.
pub const HEADER: &str = "x-prometheus-scrape-timeout-seconds";
/// A new Prometheus gets older series with their counts, or their whole past would look like one burst.
const LONGEST_INTERVAL: Duration = Duration::from_secs(300);
const MAX_SCRAPERS: usize = 64;

#[derive(Default)]
pub struct Scrapers(HashMap<IpAddr, Instant>);

impl Scrapers {
    /// The time up to which the series are not new to this scraper.
    pub fn shown_at(&self, address: IpAddr) -> Option<Instant> {
        let oldest = Instant::now().checked_sub(LONGEST_INTERVAL);
        match self.0.get(&address) {
            None if self.0.len() >= MAX_SCRAPERS => None,
            last => last.copied().or(oldest),
        }
    }

    pub fn note_scrape(&mut self, address: IpAddr) {
        self.0.retain(|_, last| last.elapsed() < 2 * LONGEST_INTERVAL);
        if self.0.len() < MAX_SCRAPERS || self.0.contains_key(&address) {
            self.0.insert(address, Instant::now());
        }
    }
}
