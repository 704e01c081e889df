//! Estimates how often a function will run, from a short count of its ticks.
//!
//! A process is expected to go on for as long as it has run so far, and a function to keep the rate at which it has
//! been counted. That lets very hot code pass a high bar at once. But a burst says little about the rest of a run,
//! so a part of the ticks must really have come.

use std::cell::Cell;
use std::time::Duration;

/// How many ticks each counted one may stand for.
const MOST_EXTRAPOLATION: f32 = 10.0;

/// Times are the process's CPU time.
#[derive(Debug, Default)]
pub(super) struct Projection {
    counted: Cell<f32>,
    /// When the current count began, and what had been counted by then.
    start: Cell<Option<(Duration, f32)>>,
    per_second: Cell<f32>,
}

impl Projection {
    /// Ends a countdown of so many ticks. The first after a pause only starts the clock, and returns false.
    pub fn count(&self, ticks: u32, now: Duration) -> bool {
        // A forked child's clock starts again.
        let Some((started, before)) = self.start.get().filter(|&(started, _)| started < now) else {
            self.start.set(Some((now, self.counted.get())));
            return false;
        };
        self.counted.update(|counted| counted + ticks as f32);
        self.per_second.set((self.counted.get() - before) / (now - started).as_secs_f32());
        true
    }

    /// Some ticks will go uncounted.
    pub fn pause(&self) {
        self.start.set(None);
    }

    pub fn counted(&self) -> f32 {
        self.counted.get()
    }

    /// Whether its rate is enough for so many ticks in that time.
    pub fn may_reach(&self, ticks: f32, time: Duration) -> bool {
        self.counted.get().max(self.per_second.get() * time.as_secs_f32()) >= ticks
    }

    /// Whether it has also been counted for long enough to rely on that.
    pub fn reaches(&self, ticks: f32, time: Duration) -> bool {
        self.may_reach(ticks, time) && self.counted.get() * MOST_EXTRAPOLATION >= ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counted from the end of the first second, with 1,000 ticks in each of so many steps.
    fn counted(steps: u32, step: Duration) -> (Projection, Duration) {
        let (projection, start) = (Projection::default(), Duration::from_secs(1));
        assert!(!projection.count(1_000, start));
        assert!((1..=steps).all(|index| projection.count(1_000, start + step * index)));
        (projection, start + step * steps)
    }

    #[test]
    fn a_high_rate_stands_for_ticks_that_have_not_come() {
        let (fast, now) = counted(5, Duration::from_millis(1));
        assert!(fast.reaches(50_000.0, now));
        let (slow, now) = counted(5, Duration::from_millis(100));
        assert!(slow.reaches(14_000.0, now) && !slow.may_reach(16_000.0, now));
    }

    #[test]
    fn a_short_burst_has_to_go_on() {
        let (burst, now) = counted(1, Duration::from_micros(10));
        assert!(burst.may_reach(50_000.0, now) && !burst.reaches(50_000.0, now));
    }
}
