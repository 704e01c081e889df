//! Keeps references valid when the collector moves objects.
//!
//! The collector finds and updates the slots in memory, but there are no stack maps for registers
//! or native frames. So slots in memory are the only references that outlast a call that can
//! collect. Any other is *stale* from then on: the builder evicts its own, loads a slot again when
//! it is next needed, and reports a host that uses a stale one.
//!
//! Values are numbered in the order in which they are made, so one number for each path tells the
//! stale references from the fresh ones.
//!
//! Invariants:
//! - No node on a live path has a stale operand.
//! - Nothing here has any effect unless the schema has [moving kinds](Schema::moving).

use super::emitter::Emitter;
use super::slots::Slots;
use crate::ir::*;
use std::fmt::Display;

/// The stretch of a path since objects may last have moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct GcEpoch {
    /// The number of the first value that was made in it.
    first_fresh: u32,
}

impl GcEpoch {
    /// An epoch in which all references made so far are stale.
    pub fn starting_now(emitter: &Emitter) -> GcEpoch {
        GcEpoch { first_fresh: emitter.size() as u32 }
    }

    pub fn is_stale(self, unit: &Unit, value: Value) -> bool {
        value.as_u32() < self.first_fresh && is_movable_reference(unit, value)
    }

    /// Reports a misuse of `call` if any of `values` is stale.
    pub fn reject_stale(self, emitter: &mut Emitter, call: impl Display, values: &[Value]) {
        if emitter.is_reachable() && values.iter().any(|&it| self.is_stale(emitter.unit(), it)) {
            emitter.misuse(call, "a reference is used after its object may have moved; `get` it again after the call");
        }
    }

    /// Makes stale what is stale on another path.
    pub fn intersect(&mut self, other: GcEpoch) {
        self.first_fresh = self.first_fresh.max(other.first_fresh);
    }
}

pub(super) fn objects_move(unit: &Unit) -> bool {
    !unit.schema.moving_kinds.is_empty()
}

/// Whether the value may be an object that moves, or an address at a constant offset in one.
fn is_movable_reference(unit: &Unit, mut value: Value) -> bool {
    loop {
        let node = &unit.graph[value];
        value = match node.op {
            Op::Unbox => node.args[0],
            Op::Iadd if unit.graph.is_constant(node.args[1]) => node.args[0],
            Op::Pin | Op::GuardValue => node.args[node.args.len() - 1],
            _ => return node.ty.kinds().intersects(unit.schema.moving_kinds),
        }
    }
}

/// The indices of the slots whose values a collection would make stale.
pub(super) fn slots_with_references(unit: &Unit, slots: &Slots) -> Vec<usize> {
    let references = slots.iter().filter(|&(_, value)| is_movable_reference(unit, value));
    references.map(|(index, _)| index).collect()
}

/// Leaves every reference to memory, where the collector updates it. No slot may be dirty.
pub(super) fn evict_references(emitter: &Emitter, slots: &mut Slots) {
    for index in 0..slots.end() {
        if let Some(value) = slots.value(index)
            && is_movable_reference(emitter.unit(), value)
        {
            slots.evict(index, emitter.kinds(value));
        }
    }
}

/// The callee as the optimizer must see it: a collection rewrites every place that holds a
/// reference.
pub(super) fn adjust_callee(unit: &Unit, callee: Callee) -> Callee {
    let moves = objects_move(unit) && callee.effects.contains(Effects::COLLECT);
    Callee { writes: if moves { ClassSet::ALL } else { callee.writes }, ..callee }
}

/// The access as the optimizer must see it, for a load of type `ty`.
///
/// A collection also rewrites references in memory that the host calls immutable. If that memory is
/// in an object that moves, its address goes stale too, so the load cannot be reused by mistake.
/// Any other such load gets the volatile `frame` class, so that it is made every time.
pub(super) fn adjust_load(unit: &Unit, ty: Type, address: Value, access: Access) -> Access {
    let may_change = ty.kinds().intersects(unit.schema.moving_kinds)
        && unit.schema.mutability(access.class) == Mutability::Immutable
        && !is_movable_reference(unit, address);
    Access { class: if may_change { AliasClass::FRAME } else { access.class }, ..access }
}
