//! What a side exit means for the code that took it, and when code that held back gets another chance.
//!
//! One exit is cheaper than a compile, and each adds to the profile. So a unit is discarded only once one of its
//! guards has failed many times. The failure is then recorded at the instruction to blame, and the next
//! translation speculates less there.

use super::entry::Discard;
use super::policy::Policy;
use super::thresholds::{is_frugal, profile_window};
use crate::code::units::UnitRecord;
use crate::deopt::exit::Exit;
use crate::ir::{Pc, Reason};
use crate::profile::failures::FAILURES_TO_GIVE_UP;
use crate::profile::function::Function;
use std::time::Duration;

/// Exits at one guard after which the unit is discarded, unless the threshold is lower.
const EXITS_TO_DISCARD: u32 = 100;
/// A large unit takes more of them, since its next compile costs more.
const BYTES_PER_EXIT: usize = 16;
/// A unit of so many bytes is too expensive to find out by another compile whether a wider profile helps.
const TOO_LARGE_TO_RETRY: usize = 16 << 10;
/// After a warm start, code is compiled before the program has settled, and is known to stay hot.
const WARM_EXITS_TO_DISCARD: u32 = 16;
/// An instruction's case that has caused more exits than this gets code of its own.
pub(crate) const EXITS_OF_A_RARE_CASE: u32 = 20;
/// So many avoidable exits, and one more for each instruction, have a function translated for their cause.
const AVOIDABLE_EXITS: u32 = 50;
/// They must come within this time. Rarer exits cost less than code that expects them would.
pub(crate) const AVOIDABLE_EXIT_WINDOW: Duration = Duration::from_secs(1);
/// In a large function they must keep that up for several windows, until they have cost as much as its compile.
const INSTRUCTIONS_PER_WINDOW: u32 = 50;
const MOST_WINDOWS: u32 = 8;
/// Code that expects exceptions is slower in all its runs, so those have to come much faster.
pub(crate) const EXCEPTION_WINDOW: Duration = Duration::from_millis(20);
/// A profile shows that a function raises often if it has done so this many times, and once in so many runs.
const LEAST_EXCEPTIONS: u32 = 2;
const RUNS_PER_EXCEPTION: u32 = 12;

struct NotedExit<'a> {
    unit: &'a UnitRecord,
    reason: Reason,
    blame: (&'a Function, Pc),
    /// How often it has been taken.
    count: u32,
}

impl NotedExit<'_> {
    fn code_bytes(&self) -> usize {
        self.unit.compilation.lifecycle.code().map_or(0, |code| code.instructions().len())
    }
}

impl Function {
    /// Counts an exception during thorough recording, and returns whether they are too frequent to be left to side
    /// exits. `runs` are those of the function, or of the instruction if that has more.
    pub fn record_exception(&self, runs: u32) -> bool {
        let exceptions = &self.state().exceptions;
        exceptions.update(|count| count.saturating_add(1));
        exceptions.get() >= LEAST_EXCEPTIONS
            && exceptions.get().saturating_mul(RUNS_PER_EXCEPTION) > runs
    }
}

impl Policy {
    /// Counts an exit, and discards its unit if that is due.
    pub fn note_exit(&self, exit: &Exit, is_warm_start: bool) {
        let (count, (function, pc)) = (exit.code.count_exit(exit.index()), exit.blame());
        let is_hoisted =
            || exit.frames().next_back().is_some_and(|it| !it.function.is(function) || it.pc < pc);
        let noted =
            NotedExit { unit: exit.unit, reason: exit.reason(), blame: (function, pc), count };
        self.judge_exit(&noted, is_warm_start, is_hoisted);
    }

    /// Likewise for code from the host's own back end, whose exits are all counted together.
    pub fn note_external_exit(
        &self,
        unit: &UnitRecord,
        reason: Reason,
        blame: (&Function, Pc),
        is_warm_start: bool,
    ) {
        unit.exits.update(|count| count.saturating_add(reason.is_failed_speculation().into()));
        self.judge_exit(
            &NotedExit { unit, reason, blame, count: unit.exits.get() },
            is_warm_start,
            || false,
        );
    }

    fn judge_exit(&self, exit: &NotedExit, is_warm_start: bool, is_hoisted: impl FnOnce() -> bool) {
        match exit.reason {
            Reason::Invalidated => self.discard(exit.unit, Discard::FailedSpeculation),
            Reason::ForcedInvalidation => {
                self.discard(exit.unit, Discard::Forced);
                self.units.invalidate(exit.unit, "forced");
            }
            reason
                if reason.is_failed_speculation()
                    && exit.unit.is_current.get()
                    && exit.count >= self.exits_to_discard(exit.code_bytes(), is_warm_start) =>
            {
                self.discard_for_failed_guard(exit, is_hoisted())
            }
            _ => {}
        }
    }

    fn exits_to_discard(&self, code_bytes: usize, is_warm_start: bool) -> u32 {
        let least = EXITS_TO_DISCARD.min(profile_window(self.options()));
        if is_warm_start {
            least.min(WARM_EXITS_TO_DISCARD)
        } else if is_frugal(self.options()) {
            least.max((code_bytes / BYTES_PER_EXIT) as u32)
        } else {
            least
        }
    }

    fn discard_for_failed_guard(&self, exit: &NotedExit, is_hoisted: bool) {
        let ((function, pc), reason, now) = (exit.blame, exit.reason, self.context.now());
        let is_new_code =
            reason == Reason::Unreached && function.failures().at(pc, reason, now).count(now) == 0;
        let why = if is_new_code { Discard::Outdated } else { Discard::FailedSpeculation };
        self.discard(exit.unit, why);
        // A guard that was hoisted out of a loop fails where its branch may never be reached, so no profile would help.
        let is_hoisted = reason == Reason::Unreached && is_hoisted;
        let is_expensive = reason != Reason::Unreached
            && exit.code_bytes() >= TOO_LARGE_TO_RETRY
            && !self.counts_all_code();
        for _ in 0..if is_hoisted || is_expensive { FAILURES_TO_GIVE_UP } else { 1 } {
            function.failures().record(pc, reason, now);
        }
    }

    /// Returns whether there have been too many of late.
    pub fn count_avoidable_exit(&self, function: &Function, window: Duration) -> bool {
        let (now, (mut count, mut since)) =
            (self.context.now(), function.state().avoidable_exits.get());
        let size = function.reached_instructions();
        let windows = (size / INSTRUCTIONS_PER_WINDOW).clamp(1, MOST_WINDOWS);
        let limit = if self.counts_all_code() { 2 } else { (AVOIDABLE_EXITS + size) * windows };
        if !self.counts_all_code() && now.saturating_sub(since) > window * windows {
            (count, since) = (0, now);
        }
        count += 1;
        let is_too_many = count >= limit;
        // The count is only halved, since other instructions may be about to reach the limit as well.
        function.state().avoidable_exits.set((if is_too_many { count / 2 } else { count }, since));
        is_too_many
    }

    /// Prepares for the exits and the expiry of a unit that has just been built.
    pub fn note_built(&self, unit: &UnitRecord) {
        self.schedule_recompile(unit);
        // An exit must not allocate, so each function that it can be in gets its state now.
        for function in unit.functions.borrow().iter() {
            function.state();
        }
    }

    /// Has a unit that a penalty kept from speculating compiled again when that has decayed.
    fn schedule_recompile(&self, unit: &UnitRecord) {
        if let Some(time) = unit.recompile_at.get() {
            self.next_recompile.update(|next| Some(next.map_or(time, |next| next.min(time))));
        }
    }

    #[inline]
    pub fn recompile_if_due(&self) {
        if self.next_recompile.get().is_some_and(|next| next <= self.context.now()) {
            self.recompile_penalized(self.context.now());
        }
    }

    #[cold]
    fn recompile_penalized(&self, now: Duration) {
        self.next_recompile.set(None);
        for unit in self.units.matching(|unit| unit.recompile_at.get().is_some()) {
            if unit.recompile_at.get().is_some_and(|time| time > now) {
                self.schedule_recompile(&unit);
                continue;
            }
            unit.recompile_at.set(None);
            if unit.is_current.get() {
                self.discard(&unit, Discard::Outdated);
                self.units.invalidate(&unit, "a penalty has faded");
            }
        }
    }
}
