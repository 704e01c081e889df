//! A rate limiter that allows a steady rate, plus a burst of one second's worth.

use std::time::{Duration, Instant};

pub struct RateLimiter {
    /// The time at which everything charged so far would have passed at the steady rate.
    busy_until: Instant,
}

impl RateLimiter {
    const BURST: Duration = Duration::from_secs(1);

    pub fn new() -> RateLimiter {
        RateLimiter { busy_until: Instant::now() }
    }

    /// Charges `amount`, and returns how long the caller must wait before it goes on.
    pub fn charge(&mut self, amount: u64, per_second: usize) -> Duration {
        let now = Instant::now();
        self.busy_until =
            self.busy_until.max(now) + Duration::from_secs_f64(amount as f64 / per_second as f64);
        (self.busy_until - now).saturating_sub(RateLimiter::BURST)
    }

    /// Charges one and returns true, unless the burst is used up.
    pub fn allow(&mut self, per_second: usize) -> bool {
        let has_room = self.busy_until < Instant::now() + RateLimiter::BURST;
        self.charge(has_room.into(), per_second);
        has_room
    }
}
