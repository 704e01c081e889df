//! Holds the JIT's overhead to a small share of the process's CPU time, until gains cover it.
//!
//! **Problem.** A small hot program wants its code early. But a large one takes hundreds of functions past any
//! threshold, and may end before their compiles have paid. Which of the two a process is shows only as it runs.
//!
//! **Approach.** The agent measures what its compiles cost, and compares that with an *allowance*, which grows with
//! the process's CPU time and with the time that is spent in compiled code. Within the allowance it compiles on
//! credit. Beyond it, its *caution* rises quickly: code has to run that many times as often first. At the most, code
//! must be expected to save as much time as its compile will take, in as long again as the process has run.
//!
//! `cost_model` applies the caution for a host that samples, and `deferral` for one that only counts.

use crate::base::context::Context;
use std::time::Duration;

pub(super) const MOST_CAUTION: f32 = 64.0;
/// The allowance at the start, and the part of the CPU time that is added to it.
const FIRST_ALLOWANCE: Duration = Duration::from_millis(2);
const ALLOWED_SHARE: f32 = 0.012;
/// What compiled code is taken to save, as a part of the time that is spent in it.
const GAIN: f32 = 0.3;
/// The program does not wait for a compile thread that has a core of its own.
const SPARE_CORE_FACTOR: f32 = 2.0;
/// Profiles and exits are not timed. They add about half to what translations and compiles take.
const UNTIMED_FACTOR: f32 = 1.5;

/// From one to [`MOST_CAUTION`], for a compile that is expected to take `cost`. So much of all compile time as
/// the `advance` does not count. `now` is the process's CPU time.
pub(super) fn caution(context: &Context, cost: Duration, advance: Duration, now: Duration) -> f32 {
    let costs = &context.compile_costs;
    let excess = excess((costs.time() + cost).saturating_sub(advance), costs.time_in_code(), now);
    let has_spare_core = excess > 1.0 && context.has_spare_core();
    let excess = if has_spare_core { excess / SPARE_CORE_FACTOR } else { excess };
    excess.powi(3).clamp(1.0, MOST_CAUTION)
}

/// The overhead, in allowances.
fn excess(compiling: Duration, in_code: Duration, now: Duration) -> f32 {
    let allowance = FIRST_ALLOWANCE + now.mul_f32(ALLOWED_SHARE) + in_code.mul_f32(GAIN);
    UNTIMED_FACTOR * compiling.div_duration_f32(allowance)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn the_allowance_grows_with_cpu_time_and_with_gains() {
        assert!(excess(MS, Duration::ZERO, Duration::ZERO) < 1.0);
        assert!(excess(50 * MS, Duration::ZERO, 1_000 * MS) > 4.0);
        assert!(excess(50 * MS, Duration::ZERO, 10_000 * MS) < 1.0);
        assert!(excess(50 * MS, 500 * MS, 1_000 * MS) < 1.0);
    }
}
