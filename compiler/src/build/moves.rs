//! Keeps references true when the collector moves objects.
//!
//! The collector finds and updates the slots in memory, so those are the only references that
//! outlast a call that can collect. Any other is *stale* from then on: the builder drops its own,
//! loads a slot again when it is next needed, and reports a host that uses one. None of this has
//! any effect unless the schema has [moving kinds](Schema::moving).

use super::Builder;
use super::paths::{Edge, Resume, SlotState};
use crate::ir::*;

impl Builder {
    pub(super) fn objects_move(&self) -> bool {
        !self.unit.schema.moving_kinds.is_empty()
    }

    /// Whether the value may be a moving object, or an address at a constant offset in one.
    fn is_reference(&self, mut value: Value) -> bool {
        loop {
            let node = &self.unit.graph[value];
            value = match node.op {
                Op::Unbox => node.args[0],
                Op::Iadd if self.unit.graph.is_constant(node.args[1]) => node.args[0],
                Op::Pin | Op::GuardValue => node.args[node.args.len() - 1],
                _ => return node.ty.kinds().intersects(self.unit.schema.moving_kinds),
            }
        }
    }

    /// `first_fresh` is the number of the first value that was made after objects last moved.
    pub(super) fn is_stale(&self, value: Value, first_fresh: u32) -> bool {
        value.as_u32() < first_fresh && self.is_reference(value)
    }

    pub(super) fn reject_stale(&mut self, call: impl std::fmt::Display, values: &[Value]) {
        let is_stale = |&value: &Value| self.is_stale(value, self.path.first_fresh);
        if self.is_reachable() && values.iter().any(is_stale) {
            self.misuse(call, "a reference is used after its object may have moved");
        }
    }

    /// The slots, of all frames, whose references are held outside memory.
    pub(super) fn slots_with_references(&self) -> Vec<usize> {
        let has_one = |slot: SlotState| slot.value.is_some_and(|value| self.is_reference(value));
        (0..self.path.slots.len()).filter(|&index| has_one(self.path.slot(index))).collect()
    }

    /// Makes all references so far stale, and with them the frame states that hold some.
    pub(super) fn outdate_references(&mut self) {
        if !self.objects_move() {
            return;
        }
        self.path.first_fresh = self.size() as u32;
        self.path.caller_states.clear();
        self.path.resume = match self.path.resume {
            Resume::Uncaptured | Resume::Captured(_) => Resume::Uncaptured,
            Resume::Kept(_) | Resume::Lost => Resume::Lost,
        };
    }

    /// Follows a call that can collect, before which all slots were written out.
    pub(super) fn leave_references_in_memory(&mut self) {
        for index in self.slots_with_references() {
            let slot = self.path.slot(index);
            let moved = slot.value.map(|value| self.kinds(value));
            self.path.set_slot(index, SlotState { moved, ..SlotState::default() });
        }
        self.outdate_references();
    }

    /// Has each path that collected load the slots that another still holds. That one would
    /// otherwise have to store them, and it is the hot one.
    pub(super) fn reload_for_merge(&mut self, edges: &mut [Edge]) {
        for this in 0..edges.len() {
            for index in 0..edges[this].path.slots.len() {
                let is_held = |edge: &Edge| edge.path.slot(index).value.is_some();
                if edges[this].path.slot(index).moved.is_some() && edges.iter().any(is_held) {
                    self.extend_edge(&mut edges[this], |builder| _ = builder.get_at(index));
                }
            }
        }
    }

    /// A collection rewrites every place that holds a reference.
    pub(super) fn with_moves(&self, callee: Callee) -> Callee {
        let moves = self.objects_move() && callee.effects.contains(Effects::COLLECT);
        Callee { writes: if moves { ClassSet::ALL } else { callee.writes }, ..callee }
    }

    /// That includes immutable places. The address of one inside a moving object changes too, but
    /// any other must be loaded each time, as frames are.
    pub(super) fn access_despite_moves(&self, ty: Type, address: Value, access: Access) -> Access {
        let changes = ty.kinds().intersects(self.unit.schema.moving_kinds)
            && self.unit.schema.mutability(access.class) == Mutability::Immutable
            && !self.is_reference(address);
        Access { class: if changes { AliasClass::FRAME } else { access.class }, ..access }
    }
}
