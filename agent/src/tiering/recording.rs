//! How much to profile, for a host that can switch recording off instruction by instruction.
//!
//! **Problem.** Recording through a hook costs many times what the instruction does, so a whole profile window of
//! it would cost more than the compile.
//!
//! **Approach.** Each cause grants a few *thorough* passes through the function, in which every run is recorded.
//! That gives frequencies. After those, recording is *light*: only instructions that have seldom run go on
//! reporting, at no cost to the others. A profile that a few passes have not widened has *settled*, and
//! gets no more until something happens that it does not have. So monomorphic code is soon left alone.
//!
//! A callee is profiled so that it can be inlined, and its own callees in turn, which would soon spread to all of a
//! large program. So a function has a *reach*: the greatest length that a callee may have to be profiled for its sake. Each callee
//! gets half of what its own length leaves of that.

use crate::ir::Pc;
use crate::profile::function::Function;
use crate::profile::site::SiteProfile;

const PASSES_PER_TICK: u32 = 2;
const PASSES_PER_CALLER: u32 = 4;
const PASSES_FOR_LATE_LOOP: u32 = 10;
const PASSES_AFTER_EXIT: u32 = 4;
/// In instructions, for a function of which fewer have run so far.
const SHORTEST_PASS: u32 = 30;
/// Likewise for one iteration of a loop.
const LOOP_PASS: u32 = 50;
/// How often a callee is profiled for the sake of its callers.
const MAX_CALLER_VISITS: u32 = 5;
/// A profile settles after so many passes that do not widen it, or after so many runs.
const SETTLING_PASSES: u32 = 6;
const MAX_SETTLING_RUNS: u32 = 4_000;
/// Light recording takes an instruction until it has run so often.
const LIGHT_RUNS: u32 = 8;
/// The same for one that an earlier process has profiled, which lacks only addresses.
const INHERITED_RUNS: u32 = 1;
/// The same, where that saw classes or callees that this one has yet to.
const RUNS_FOR_TARGETS: u32 = 100;
/// The reach of a function that is hot itself, in operations.
const FULL_REACH: f32 = 150.0;

/// Why a function should be profiled now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfileCause {
    /// The driver has [decided](crate::Decision::Profile) so.
    Tick,
    /// A caller that is being profiled could inline it.
    Caller,
    /// A loop has first run under light recording, and would otherwise count as rare.
    LateLoop,
    /// A guard of one of its instructions has failed. The number says how often that has happened there.
    FailedGuard(u32),
    /// It was among the frames of an exit for which another function is to blame.
    Bystander,
}

/// What the host has to do about [`Function::start_recording`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recording {
    /// Nothing.
    Unchanged,
    /// Have the instructions report, but for those that have been switched off.
    Light,
    /// Have all instructions report.
    Thorough,
}

/// A run of an instruction that is to be recorded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RecordedRun {
    /// All runs are being recorded now.
    pub is_thorough: bool,
    /// The instruction has not run before.
    pub is_first: bool,
}

impl Function {
    /// Grants as much recording as `cause` is worth.
    pub fn start_recording(&self, cause: ProfileCause) -> Recording {
        let state = self.state();
        if matches!(cause, ProfileCause::Tick | ProfileCause::FailedGuard(_)) {
            state.reach.set(FULL_REACH);
        }
        let passes = match cause {
            // An inherited profile has its frequencies, and lacks only addresses.
            ProfileCause::Tick if self.has_inherited() && !state.was_compiled.get() => {
                return Recording::Light;
            }
            ProfileCause::Tick => PASSES_PER_TICK,
            ProfileCause::Caller if state.caller_visits.get() >= MAX_CALLER_VISITS => {
                return Recording::Unchanged;
            }
            ProfileCause::Caller => {
                state.caller_visits.update(|visits| visits + 1);
                if self.has_inherited() {
                    return Recording::Light;
                }
                PASSES_PER_CALLER
            }
            ProfileCause::LateLoop => PASSES_FOR_LATE_LOOP,
            ProfileCause::FailedGuard(exits) if exits.is_power_of_two() => {
                self.unsettle_profile();
                PASSES_AFTER_EXIT
            }
            // Most further exits would show the same.
            ProfileCause::FailedGuard(_) => return Recording::Unchanged,
            ProfileCause::Bystander => 1,
        };
        if self.has_settled() {
            return Recording::Unchanged;
        }
        let length = if cause == ProfileCause::LateLoop { LOOP_PASS } else { u32::MAX };
        let runs = passes.saturating_mul(self.length_of_pass().min(length));
        match state.thorough_runs.replace(runs.max(state.thorough_runs.get())) {
            0 => Recording::Thorough,
            _ => Recording::Unchanged,
        }
    }

    /// Whether a callee of so many instructions is worth profiling for this function's sake.
    pub fn reaches_callee(&self, instructions: u32) -> bool {
        instructions as f32 / self.instructions_per_operation() <= self.state().reach.get()
    }

    /// For a callee that it [reaches](Function::reaches_callee), and that is to be profiled.
    pub fn extend_reach_to(&self, callee: &Function) {
        let length = callee.profile().len() as f32 / callee.instructions_per_operation();
        let rest = (self.state().reach.get() - length) / 2.0;
        callee.state().reach.update(|reach| reach.max(rest));
    }

    /// Most of a large function never runs.
    fn length_of_pass(&self) -> u32 {
        self.reached_instructions().max(SHORTEST_PASS.min(self.profile().len() as u32))
    }

    /// Ends thorough recording, for a host that has had to take its hooks off the function.
    pub fn stop_recording(&self) {
        self.state().thorough_runs.set(0);
    }

    /// An instruction reports. This counts the run if it is to be recorded. If not, the host switches the
    /// instruction off, until the next [`Recording::Thorough`].
    ///
    /// The run also counts for the `silent` instructions before it, which run exactly when it does. Those need to
    /// report only their first run.
    pub fn record_run(&self, pc: Pc, silent: u32) -> Option<RecordedRun> {
        let (state, site) = (self.state(), self.profile().get(pc as usize)?);
        let is_thorough =
            state.thorough_runs.replace(state.thorough_runs.get().saturating_sub(1 + silent)) > 0;
        let targets = site.observations().map(|it| &it.targets);
        let awaits_targets = targets.is_some_and(|it| it.has_others() && !it.is_megamorphic());
        let most_runs = match self.has_inherited() && site.runs() > site.own_runs() {
            _ if awaits_targets => RUNS_FOR_TARGETS,
            true => INHERITED_RUNS,
            false => LIGHT_RUNS,
        };
        if !is_thorough && site.own_runs() >= most_runs {
            return None;
        }
        let is_first = site.runs() == 0;
        self.count_run(site);
        for before in &self.profile()[pc.saturating_sub(silent) as usize..pc as usize] {
            if before.runs() < site.runs() {
                self.count_run(before);
            }
        }
        state
            .runs_since_widening
            .update(|runs| if is_first { 0 } else { runs.saturating_add(1 + silent) });
        state.is_settled.update(|is_settled| is_settled && !is_first);
        Some(RecordedRun { is_thorough, is_first })
    }

    /// To find the breadth takes as long as a pass, so that is done only when the profile may have settled.
    fn has_settled(&self) -> bool {
        let state = self.state();
        let settling_runs = MAX_SETTLING_RUNS.min(SETTLING_PASSES * self.reached_instructions());
        if !state.is_settled.get() && state.runs_since_widening.get() > settling_runs {
            let breadth = Some(self.profile().iter().map(SiteProfile::breadth).sum());
            state.is_settled.set(state.breadth.replace(breadth) == breadth);
            state.runs_since_widening.set(0);
        }
        state.is_settled.get()
    }

    /// Something has happened that the profile does not have.
    pub(super) fn unsettle_profile(&self) {
        self.state().runs_since_widening.set(0);
        self.state().is_settled.set(false);
        self.state().caller_visits.set(0);
    }
}
