//! What a store keeps of the profiles that it is given.

use jitd_proto::profile::Profile;
use std::time::SystemTime;

const DAY: u64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// For the whole store.
    pub bytes: u64,
    pub days: u32,
}

/// In seconds since 1970.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

impl Retention {
    /// For a store that is opened with no config at hand.
    pub const EVERYTHING: Retention = Retention { bytes: u64::MAX, days: u32::MAX };

    pub fn seconds(self) -> u64 {
        u64::from(self.days) * DAY
    }

    /// A profile only widens, so it goes even if it is in use, and is learned anew. Each goes at its
    /// own time in the last quarter, so that a service does not turn cold all at once.
    pub fn has_expired(self, key: u64, learned_at: u64) -> bool {
        let head_start = self.seconds() / 4 * (key >> 56) / 256;
        now().saturating_sub(learned_at) > self.seconds() - head_start
    }

    /// What is to be stored, of two profiles for one function.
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
