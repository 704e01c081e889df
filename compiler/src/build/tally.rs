//! The tally: an integer with which a host meters its guest, such as a count of instructions.
//!
//! A counter in memory would cost a store for each instruction. The tally is an SSA value instead,
//! which frame states report. An exit runs its instruction again, and that must not count twice.
//!
//! Invariant: a frame state has the tally from before the instruction at which the guest resumes.

use super::emitter::Emitter;
use super::phis::Phis;
use crate::ir::Value;

#[derive(Clone, Copy)]
pub(super) struct Tally {
    current: Value,
    /// Its value at the last boundary between instructions.
    at_boundary: Value,
}

impl Tally {
    /// The tally at a boundary between instructions.
    pub fn new(value: Value) -> Tally {
        Tally { current: value, at_boundary: value }
    }

    pub fn current(self) -> Value {
        self.current
    }

    pub fn set(&mut self, value: Value) {
        self.current = value;
    }

    pub fn complete_instruction(&mut self) {
        self.at_boundary = self.current;
    }

    /// The integer for a frame state. A state leaves out a tally that is known to be zero.
    pub fn for_frame_state(self, emitter: &Emitter) -> Option<Value> {
        Some(self.at_boundary).filter(|&it| emitter.graph().as_int(it) != Some(0))
    }

    pub fn merge(
        emitter: &mut Emitter,
        phis: &mut Phis,
        edges: impl Iterator<Item = Tally> + Clone,
    ) -> Tally {
        let mut merged = Tally::new(phis.merge(emitter, edges.clone().map(|it| it.current)));
        if edges.clone().any(|it| it.current != it.at_boundary) {
            merged.at_boundary = phis.merge(emitter, edges.map(|it| it.at_boundary));
        }
        merged
    }
}
