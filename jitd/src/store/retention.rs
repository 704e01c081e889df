//! How much a store keeps, and for how long.
//!
//! Merging only ever widens a profile, so one that was kept forever would describe behaviour that
//! the program no longer has. A profile therefore expires at a fixed age even if it is in use, and
//! is then learned again.

use jitd_proto::profile::Profile;
use std::time::SystemTime;

const DAY: u64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// The limit on the size of the whole store.
    pub bytes: u64,
    /// The age at which a profile expires.
    pub days: u32,
}

/// The time in seconds since 1970.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

impl Retention {
    /// Keeps everything, for `jitd store --state-dir`, which has no config.
    pub const EVERYTHING: Retention = Retention { bytes: u64::MAX, days: u32::MAX };

    pub fn seconds(self) -> u64 {
        u64::from(self.days) * DAY
    }

    /// Each profile expires at its own point in the last quarter of the period, chosen by its key,
    /// so that a service does not turn cold all at once.
    pub fn has_expired(self, key: u64, learned_at: u64) -> bool {
        let head_start = self.seconds() / 4 * (key >> 56) / 256;
        now().saturating_sub(learned_at) > self.seconds() - head_start
    }

    /// Merges two profiles of one function, leaving out any that has expired. A profile with no
    /// date, or a date in the future, is dated now.
    pub fn combine(self, stored: Option<Profile>, given: Option<Profile>) -> Option<Profile> {
        let dated = [stored, given].into_iter().flatten().map(|profile| {
            let is_dated = (1..=now()).contains(&profile.learned_at);
            Profile { learned_at: if is_dated { profile.learned_at } else { now() }, ..profile }
        });
        dated.filter(|it| !self.has_expired(it.key, it.learned_at)).reduce(|mut all, other| {
            all.merge(&other);
            all
        })
    }
}
