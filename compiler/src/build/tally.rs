//! The tally: an integer that the code keeps out of memory, and that each exit reports as it was
//! before the instruction at which the guest resumes. It is how a host meters its guest.

use super::Builder;
use super::paths::{Edge, Merging};
use crate::ir::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tally {
    pub now: Value,
    /// As of the last boundary between instructions.
    pub before: Value,
}

impl Tally {
    pub fn at(value: Value) -> Tally {
        Tally { now: value, before: value }
    }
}

impl Builder {
    /// Has the unit keep a tally, from zero. Call it first. The schema needs a kind for integers.
    ///
    /// A tally is an integer that costs no store, such as a count of instructions against a limit.
    /// An exit reports it as it was before the instruction at which the guest resumes.
    pub fn start_tally(&mut self) {
        if !self.frames.is_empty() || self.unit.schema.values.first_with(Repr::Int).is_none() {
            return self.misuse("start_tally", "it needs a kind for integers, and no frame yet");
        }
        self.path.tally = Some(Tally::at(self.int(0)));
    }

    /// The tally on this path; zero if the unit keeps none.
    pub fn tally(&mut self) -> Value {
        self.path.tally.map_or_else(|| self.int(0), |tally| tally.now)
    }

    /// Changes the tally. Unlike a slot, it can be set before the instruction's guards.
    pub fn set_tally(&mut self, value: Value) {
        let now = self.coerce("set_tally", value, Operand::Int);
        match self.path.tally {
            Some(tally) => self.path.tally = Some(Tally { now, ..tally }),
            None if self.is_reachable() => self.misuse("set_tally", "the unit keeps no tally"),
            None => {}
        }
    }

    pub(super) fn tally_for_state(&mut self) -> Option<Value> {
        let before = self.path.tally?.before;
        (self.as_int(before) != Some(0)).then(|| self.coerce("set_tally", before, Operand::Guest))
    }

    pub(super) fn merge_tallies(&mut self, merging: &mut Merging, edges: &[Edge]) -> Option<Tally> {
        edges[0].path.tally?;
        let tallies = edges.iter().filter_map(|edge| edge.path.tally);
        let now = self.merge_column(merging, tallies.clone().map(|it| it.now));
        Some(match tallies.clone().all(|it| it.now == it.before) {
            true => Tally::at(now),
            false => Tally { now, before: self.merge_column(merging, tallies.map(|it| it.before)) },
        })
    }
}
