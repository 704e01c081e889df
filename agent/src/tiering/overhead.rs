//! Holds the cost of compiles to a small share of the process's time, for a host that only counts.
//!
//! **Problem.** The threshold is low, so that a small hot program gets its code early. But a large program takes
//! hundreds of functions past it, and may end before their compiles have paid. On one core it waits for each.
//!
//! **Approach.** A compile that fits into an *allowance*, which grows with the process's CPU time, is made at once.
//! Any other first waits until its function has been interpreted for as long as the compile will take to pay back.
//! What a compile takes is measured. With a core to spare, the program does not wait for the compiler, so only a
//! bulky function is held back, and only if its own compile does not fit.
//!
//! A host that samples has `cost_model` instead.

use super::cost_model::BULKY_UNIT;
use super::policy::Policy;
use crate::base::clock::cpu_time;
use crate::ir::Pc;
use crate::profile::function::Function;
use std::cell::OnceCell;
use std::time::Duration;

/// The allowance at the start, and the part of the CPU time that is added to it.
const FIRST_ALLOWANCE: Duration = Duration::from_millis(2);
const ALLOWED_SHARE: u32 = 40;
/// What compiling an instruction is taken to cost until so many have been measured.
const ASSUMED_COST: Duration = Duration::from_micros(5);
const ASSUMED_INSTRUCTIONS: u32 = 100;
/// What compiled code saves at a call or an iteration, for each instruction of the function that has ever run.
const SAVED_NANOSECONDS: f32 = 0.3;
/// The longest wait of a function that is not bulky, in thresholds.
const LONGEST_WAIT: f32 = 16.0;

#[derive(Default)]
pub(super) struct Cores(OnceCell<bool>);

impl Cores {
    /// This heeds the process's affinity and its cgroup's quota. It reads files, so it is asked once, and late.
    fn has_spare(&self) -> bool {
        *self.0.get_or_init(|| std::thread::available_parallelism().is_ok_and(|it| it.get() > 1))
    }
}

/// How many more ticks a function of that size waits, when compiles have taken `spent` for `compiled` instructions.
fn ticks_to_wait(
    size: u32,
    spent: Duration,
    compiled: u64,
    allowance: Duration,
    threshold: u32,
) -> u32 {
    let measured = compiled as f32 + ASSUMED_INSTRUCTIONS as f32;
    let cost = (spent + ASSUMED_COST * ASSUMED_INSTRUCTIONS).div_f32(measured);
    if spent + cost * size <= allowance {
        return 0;
    }
    // Both the cost and the saving grow with the size, so that matters only once the code outgrows the caches.
    let ticks = (cost.as_nanos() as f32 / SAVED_NANOSECONDS).min(LONGEST_WAIT * threshold as f32);
    (ticks * (size as f32 / BULKY_UNIT).max(1.0)) as u32
}

impl Policy {
    /// For a compile that is due by its count. Returns whether it has been put off, which happens at most once.
    pub fn defer_if_unpaid(&self, function: &Function, pc: Pc) -> bool {
        if function.state().was_weighed.replace(true) || function.was_hot(Some(pc)) {
            return false;
        }
        let (costs, allowance) =
            (&self.context.compile_costs, FIRST_ALLOWANCE + cpu_time() / ALLOWED_SHARE);
        let (size, threshold) = (function.reached_instructions(), self.options().threshold.get());
        let wait = |spent, compiled| ticks_to_wait(size, spent, compiled, allowance, threshold);
        let ticks = match wait(costs.time(), costs.instructions()) {
            ticks if ticks == 0 || !self.cores.has_spare() => ticks,
            _ if size as f32 > BULKY_UNIT => wait(Duration::ZERO, 0),
            _ => 0,
        };
        if ticks > 0 {
            function.postpone(ticks);
            self.churn.note_deferral(function);
        }
        ticks > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn a_compile_within_the_allowance_does_not_wait() {
        assert_eq!(ticks_to_wait(50, MS, 100, 2 * MS, 5000), 0);
        assert!(ticks_to_wait(50, 2 * MS, 200, 2 * MS, 5000) > 5000);
    }

    #[test]
    fn the_wait_follows_the_measured_cost_up_to_a_limit() {
        let wait = |spent| ticks_to_wait(50, spent * MS, 1000, MS, 5000);
        assert!(wait(5) < wait(10) && wait(10) < wait(100));
        assert_eq!(wait(100), 80_000);
    }

    #[test]
    fn a_huge_function_waits_even_if_nothing_has_been_spent() {
        assert!(ticks_to_wait(20_000, Duration::ZERO, 0, 10 * MS, 5000) > 500_000);
    }
}
