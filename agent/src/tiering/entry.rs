//! The state of one entry point: the start of a function, or the head of one of its loops.
//!
//! ```text
//!            countdown ends            compile fails
//!  Warming ──────────────────▶ Compiled ─────────────▶ Abandoned
//!     ▲                           │
//!     └───── code is discarded ───┘
//! ```

use super::thresholds::{cold_count, profile_window};
use crate::base::context::Context;
use crate::base::options::Options;
use crate::code::compilation::Status;
use crate::code::units::UnitRecord;
use crate::profile::failures::FAILURE_DECAY_TIME;
use crate::profile::penalty::Penalty;
use std::rc::Rc;

/// Each failure past this many doubles the wait before the next compile.
const FAILURES_BEFORE_BACK_OFF: u32 = 8;
/// After so many, the entry's units speculate on nothing.
pub(super) const FAILURES_BEFORE_CAUTION: u32 = 16;
/// Each eviction up to this many doubles the wait, so that a program too large for the code limit does
/// not spend its time on compiles.
const EVICTIONS_TO_BACK_OFF: u32 = 12;
/// The wait after code has been slower than the interpreter starts at a thousand profile windows, and grows fourfold.
const DOUBLINGS_OF_FIRST_DROP: u32 = 8;
const DOUBLINGS_PER_DROP: u32 = 2;
/// What is enough to add the addresses that an inherited profile lacks.
const WARM_PROFILE_WINDOW: u32 = 50;
/// An entry that waits for something other than its countdown ticks so often in the time of a profile window.
const POLLS_PER_WINDOW: u32 = 8;

/// Why an entry loses its code, which decides how long it waits for the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Discard {
    /// Something is known now that was not before, as when the program has reached new code. That can only
    /// happen so often, so it is not held against the entry.
    Outdated,
    /// A guard kept failing, or an assumption was invalidated.
    FailedSpeculation,
    /// The code was slower than the interpreter.
    Unprofitable,
    /// There was no room for the code.
    Evicted,
    /// The option `invalidate-every` asked for it.
    Forced,
    /// The translation has to start over, at once.
    Rebuild,
}

pub(super) enum Stage {
    /// So many more ticks until a compile, of which the last are profiled.
    Warming(u32),
    /// Queued or installed.
    Compiled(Rc<UnitRecord>),
    /// With the reason, unless the option `only` leaves it out.
    Abandoned(Option<String>),
}

pub(super) struct EntryPoint {
    stage: Stage,
    /// How often it has lost its code to a failed speculation.
    pub failures: Penalty,
    evictions: u32,
    /// The doublings of its wait for code that was slower than the interpreter.
    drops: u32,
    forced_invalidations: u32,
}

impl EntryPoint {
    /// It waits for so many more cold counts, and then for a profile window.
    pub fn new(options: &Options, cold_counts: u32) -> EntryPoint {
        let delay = cold_count(options).saturating_mul(cold_counts);
        EntryPoint::after(delay.saturating_add(profile_window(options)))
    }

    pub fn after(ticks: u32) -> EntryPoint {
        let stage = Stage::Warming(ticks);
        EntryPoint {
            stage,
            failures: Penalty::default(),
            evictions: 0,
            drops: 0,
            forced_invalidations: 0,
        }
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// Keeps [`UnitRecord::is_current`] true of the unit in the stage, and of no other.
    pub fn set_stage(&mut self, stage: Stage) {
        if let Stage::Compiled(old) = std::mem::replace(&mut self.stage, stage) {
            old.is_current.set(false);
        }
        if let Stage::Compiled(new) = &self.stage {
            new.is_current.set(true);
        }
    }

    /// Shortens the wait of an entry that has inherited a profile.
    pub fn hasten(&mut self) {
        if let Stage::Warming(left) = &mut self.stage {
            *left = WARM_PROFILE_WINDOW.min(*left);
        }
    }

    pub fn has_code(&self) -> bool {
        matches!(&self.stage, Stage::Compiled(unit) if unit.compilation.lifecycle.code().is_some())
    }

    /// How many ticks from now would only be counted, if no compile can come before `postponed` of them.
    pub fn idle_ticks(&self, options: &Options, postponed: u32) -> u32 {
        let poll = profile_window(options) / POLLS_PER_WINDOW;
        match &self.stage {
            Stage::Warming(0) => poll.max(postponed),
            Stage::Warming(left) => left.saturating_sub(profile_window(options)),
            Stage::Compiled(unit) => match unit.compilation.lifecycle.status() {
                Status::Compiling => poll,
                _ => 0,
            },
            Stage::Abandoned(_) => u32::MAX,
        }
    }

    pub fn count_down(&mut self, ticks: u32) {
        if let Stage::Warming(left) = &mut self.stage {
            *left = left.saturating_sub(ticks);
        }
    }

    /// Counts a tick as `weight` if the entry is in its profile window, and returns whether it is.
    pub fn count_profiled_tick(&mut self, options: &Options, weight: u32) -> bool {
        let is_in_window =
            matches!(self.stage, Stage::Warming(left @ 1..) if left <= profile_window(options));
        self.count_down(if is_in_window { weight } else { 0 });
        is_in_window
    }

    /// The patchpoints that a new unit passes before `invalidate-every` invalidates it. The number grows, so
    /// that a long run still ends.
    pub fn forced_invalidation_interval(&self, every: u32) -> i64 {
        i64::from(every).saturating_mul(i64::from(self.forced_invalidations + 1).pow(2))
    }

    /// Goes back to warming, with exponential back-off if that has happened often.
    pub fn lose_code(&mut self, why: Discard, context: &Context) {
        match why {
            Discard::Rebuild => return self.set_stage(Stage::Warming(0)),
            Discard::Outdated => {}
            Discard::FailedSpeculation => self.failures.add(context.now(), FAILURE_DECAY_TIME),
            Discard::Unprofitable => {
                self.drops = DOUBLINGS_PER_DROP + self.drops.max(DOUBLINGS_OF_FIRST_DROP)
            }
            Discard::Evicted => self.evictions = EVICTIONS_TO_BACK_OFF.min(self.evictions + 1),
            Discard::Forced => self.forced_invalidations += 1,
        }
        let failures = self.failures.count(context.now());
        let doublings =
            failures.saturating_sub(FAILURES_BEFORE_BACK_OFF) + self.evictions + self.drops;
        let window = profile_window(&context.options);
        self.set_stage(Stage::Warming(window.saturating_mul(2u32.saturating_pow(doublings))));
    }
}

impl Drop for EntryPoint {
    fn drop(&mut self) {
        self.set_stage(Stage::Abandoned(None));
    }
}
