//! A count of failures that decays with time.
//!
//! Something that keeps costing recompiles, such as a class that is patched in a loop, is no longer
//! speculated on. But programs have phases, and what a test's set-up did says little about the hours
//! that follow. So failures decay one by one, and a unit that held back because of them is compiled again
//! once they have. Each failure doubles the time that one takes to decay, which keeps a lasting offender
//! down to a logarithmic number of recompiles.

use std::time::Duration;

const LONGEST_DECAY_TIME: Duration = Duration::from_secs(600);

/// How often something has cost compiled code its place of late.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Penalty {
    /// As of `last_failure`.
    failures: u32,
    last_failure: Duration,
    /// What one failure takes to decay.
    decay_time: Duration,
}

impl Penalty {
    /// The failures that have not decayed.
    pub fn count(&self, now: Duration) -> u32 {
        let waited = now.saturating_sub(self.last_failure).as_millis();
        let decayed = waited.checked_div(self.decay_time.as_millis()).unwrap_or(0);
        self.failures.saturating_sub(decayed.try_into().unwrap_or(u32::MAX))
    }

    pub fn add(&mut self, now: Duration, first_decay_time: Duration) {
        let decay_time = (2 * self.decay_time).clamp(first_decay_time, LONGEST_DECAY_TIME);
        *self =
            Penalty { failures: self.count(now).saturating_add(1), last_failure: now, decay_time };
    }

    /// When the count will have fallen below `limit`. None if it is below that now.
    pub fn expiry(&self, now: Duration, limit: u32) -> Option<Duration> {
        (self.count(now) >= limit).then(|| {
            self.last_failure + self.decay_time * (self.failures - limit).saturating_add(1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn failures_decay_one_by_one() {
        let mut penalty = Penalty::default();
        (0..3).for_each(|_| penalty.add(SECOND, SECOND));
        assert_eq!([1, 4, 5, 9, 13, 99].map(|at| penalty.count(at * SECOND)), [3, 3, 2, 1, 0, 0]);
        assert_eq!(penalty.expiry(SECOND, 2), Some(9 * SECOND));
        assert_eq!(penalty.expiry(9 * SECOND, 2), None);
    }

    #[test]
    fn a_lasting_offender_is_recompiled_ever_more_rarely() {
        let (mut penalty, mut now, mut recompiles) = (Penalty::default(), Duration::ZERO, 0);
        while now < 3600 * SECOND {
            penalty.add(now, SECOND / 20);
            if let Some(expiry) = penalty.expiry(now, 3) {
                (now, recompiles) = (expiry, recompiles + 1);
            }
        }
        assert!((10..20).contains(&recompiles), "{recompiles}");
    }
}
