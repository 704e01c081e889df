//! What an instruction may speculate on, and where its guards go when they fail.
//!
//! A translation reads the instruction's [profile](Request::profile), and guards what it takes from there. A
//! guard that fails is at first a side exit, which costs nothing while it is not taken. Once such exits have cost
//! too many compiles (`profile/failures.rs`), it branches to the instruction's *general case* instead.

use super::request::Request;
use crate::ir::{Pc, Reason};
use crate::profile::failures::FAILURES_TO_GIVE_UP;
use crate::profile::function::Function;
use crate::profile::penalty::Penalty;
use crate::profile::site::SiteProfile;
use jitd_compiler::build::{Label, Otherwise};

impl Request<'_> {
    /// What the interpreter has seen at the current instruction.
    pub fn profile(&self) -> &SiteProfile {
        let sites = self.current_function().profile();
        sites.get(self.site().pc as usize).unwrap_or(&self.no_profile)
    }

    /// How often the current instruction runs, for each run of the unit's hottest code.
    pub(crate) fn frequency(&self) -> f32 {
        self.frames
            .last()
            .map_or(1.0, |frame| self.profile().runs() as f32 * frame.frequency_per_run)
    }

    /// What a guard should do when it fails: exit while the instruction
    /// [may speculate](Request::may_speculate), and after that go to its general case.
    pub fn otherwise(&mut self, reason: Reason) -> Otherwise {
        match self.may_speculate(reason) {
            true => Otherwise::Exit(reason),
            false => Otherwise::Cold(self.general_case()),
        }
    }

    /// Whether the current instruction may exit for `reason`. If not, such exits have cost too many
    /// compiles, and it must handle every case. A host that asks this makes its recompiles converge.
    pub fn may_speculate(&self, reason: Reason) -> bool {
        self.may_speculate_at(self.current_function(), self.site().pc, reason)
    }

    /// Likewise for any instruction, as a [back end of the host's own](Request::compile_with) needs it.
    pub fn may_speculate_at(&self, function: &Function, pc: Pc, reason: Reason) -> bool {
        let failures = function.failures().at(pc, reason, self.started);
        !self.speculates_on_nothing && !self.is_penalized(&failures, FAILURES_TO_GIVE_UP)
    }

    /// Whether the penalty has reached `limit`, so that the unit must not speculate. The unit is then compiled
    /// again once the penalty has decayed.
    pub(crate) fn is_penalized(&self, penalty: &Penalty, limit: u32) -> bool {
        let Some(expiry) = penalty.expiry(self.started, limit) else { return false };
        self.unit.recompile_at.update(|known| Some(known.map_or(expiry, |it| it.min(expiry))));
        true
    }

    /// Where the current instruction goes with whatever its fast paths do not handle. A path that
    /// goes there must not have changed anything.
    pub fn general_case(&mut self) -> Label {
        let known = self.frames.last().and_then(|frame| frame.general_case);
        let label = known.unwrap_or_else(|| self.label());
        self.frames.last_mut().map_or(label, |frame| *frame.general_case.insert(label))
    }

    /// Ends the current path with a jump to the [general case](Request::general_case).
    pub fn fall_back(&mut self) {
        let label = self.general_case();
        self.goto(label, &[]);
    }

    /// Whether the current instruction has asked for its general case so far.
    pub fn has_general_case(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.general_case.is_some())
    }

    /// For a host that takes the instructions itself, once the fast paths have ended. Returns whether
    /// any went to the general case, which the host must then emit.
    pub fn bind_general_case(&mut self) -> bool {
        let label = self.frames.last_mut().and_then(|frame| frame.general_case.take());
        label.is_some_and(|label| self.bind(label).is_some())
    }
}
