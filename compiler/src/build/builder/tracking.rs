//! What a host can have tracked along each path for its own use: facts about values, and the tally.

use super::Builder;
use crate::build::tally::Tally;
use crate::ir::*;

impl Builder {
    /// Records a fact about a value, such as its exact class, as a word whose meaning is the
    /// host's. The fact lasts while a slot holds the value, and survives a merge if all paths have
    /// it.
    pub fn learn(&mut self, value: Value, fact: u64) {
        self.path.facts.learn(value, fact);
    }

    /// The last fact that was learned about the value on this path.
    pub fn fact(&self, value: Value) -> Option<u64> {
        self.path.facts.get(value)
    }

    /// Drops each fact for which `still_holds` is false. Call it at the start of a loop and after a
    /// call, since those may change what the facts describe.
    pub fn keep_facts(&mut self, still_holds: impl Fn(u64) -> bool) {
        self.path.facts.retain(|_, fact| still_holds(fact));
    }

    /// Has the unit keep a tally, which starts at zero. Call it before the first frame. The schema
    /// needs a kind for integers.
    ///
    /// A tally is a counter that stays out of memory, such as a count of instructions against a
    /// limit. An exit reports it as it was before the instruction at which the guest resumes.
    pub fn start_tally(&mut self) {
        if !self.frames.is_empty() || self.emitter.model().first_with(Repr::Int).is_none() {
            return self.misuse("start_tally", "it needs a kind for integers, and no frame yet");
        }
        self.path.tally = Some(Tally::new(self.int(0)));
    }

    /// The tally on this path, or zero if the unit keeps none.
    pub fn tally(&mut self) -> Value {
        self.path.tally.map_or_else(|| self.int(0), Tally::current)
    }

    /// Changes the tally. Unlike a slot, it can be set before the instruction's guards without a
    /// checkpoint.
    pub fn set_tally(&mut self, value: Value) {
        let value = self.coerce("set_tally", value, Operand::Int);
        if let Some(tally) = &mut self.path.tally {
            tally.set(value);
        } else if self.is_reachable() {
            self.misuse("set_tally", "the unit keeps no tally; call `start_tally` first");
        }
    }
}
