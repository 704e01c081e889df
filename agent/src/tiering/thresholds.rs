//! How the option `threshold` is divided.
//!
//! Of the ticks before a compile, the first are only counted, by the host. The last are the *profile window*, in
//! which the interpreter records types and branches.

use crate::base::options::Options;
use crate::ir::Pc;
use crate::profile::function::Function;

/// A profiled instruction costs about ten that are not.
const MAX_PROFILE_WINDOW: u32 = 200;
/// A call of a huge function takes long to profile, so it counts as one more tick for each so many instructions.
const INSTRUCTIONS_PER_TICK: usize = 2_000;
/// Whoever sets a lower threshold wants compiles, whether they pay or not.
const LOWEST_FRUGAL_THRESHOLD: u32 = 200;

pub(super) fn profile_window(options: &Options) -> u32 {
    (options.threshold.get() / 4).clamp(1, MAX_PROFILE_WINDOW)
}

/// How much of the profile window a tick uses up.
pub(super) fn tick_weight(function: &Function, pc: Pc) -> u32 {
    if pc == 0 { 1 + (function.profile().len() / INSTRUCTIONS_PER_TICK) as u32 } else { 1 }
}

/// The calls and back edges that pass before the first tick.
pub(super) fn cold_count(options: &Options) -> u32 {
    options.threshold.get().saturating_sub(1 + profile_window(options))
}

/// Whether the policy may delay compiles that seem not to pay.
pub(super) fn is_frugal(options: &Options) -> bool {
    options.threshold.get() >= LOWEST_FRUGAL_THRESHOLD
}
