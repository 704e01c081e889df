//! The block at the head of a loop, and what it expects of each edge that jumps to it.
//!
//! A header is built before its back edges are known, so it cannot compare the edges as a forward
//! merge does. It takes a parameter for all that the body may change, going by the analysis of the
//! bytecode; `remove_trivial_params` later removes those that were not needed.
//!
//! Invariants:
//! - The parameters are, in order: the frame base, the carried slots, the varying fields of virtual
//!   objects, and the tally if there is one.
//! - A slot that is clean at the header is clean at each jump to it.
//! - Each edge owns one reference for each counted parameter and for each invariant reference, and
//!   no other.

use super::emitter::Emitter;
use super::escape::LoopObjects;
use super::flow::Loop;
use super::frames::FrameSpec;
use super::gc_pacing::GcPacing;
use super::moving_gc;
use super::path::Path;
use super::refcounts::{CountedValues, References};
use super::tally::Tally;
use crate::ir::*;

/// What a loop carries from one iteration to the next.
pub(super) struct LoopVariables {
    /// The index of each slot that has a parameter.
    slots: Vec<usize>,
    /// How many of those, from the first, the body assigns. The others only hold references that a
    /// collection may move.
    assigned: usize,
    objects: LoopObjects,
    /// The counted references that are the same in every iteration.
    invariant_references: References,
}

impl LoopVariables {
    /// Carries the slots that are live at the header, which is `frame`'s current instruction, and
    /// that the body assigns. Shared slots stay in memory, and virtual objects are carried by
    /// field.
    pub fn new(frame: &FrameSpec, body: &Loop, path: &Path) -> LoopVariables {
        let objects = LoopObjects::new(&path.slots, &path.objects);
        let (live, shared) = (frame.flow.live(frame.pc), frame.flow.shared(frame.pc));
        let assigned = live.iter().filter(|&it| body.assigned.contains(it) && !shared.contains(it));
        let slots: Vec<usize> =
            assigned.map(|it| frame.index_of(it)).filter(|&it| !objects.is_in_slot(it)).collect();
        let invariant_references = References::new();
        LoopVariables { assigned: slots.len(), slots, objects, invariant_references }
    }

    pub fn slots(&self) -> &[usize] {
        &self.slots
    }

    pub fn objects(&self) -> &LoopObjects {
        &self.objects
    }

    pub fn invariant_references(&self) -> &[Value] {
        &self.invariant_references
    }

    /// Whether the slot has a parameter, or holds a virtual object.
    pub fn carries(&self, index: usize) -> bool {
        self.slots.contains(&index) || self.objects.is_in_slot(index)
    }

    /// Also carries each reference that a collection in the loop could move, in the callers' frames
    /// too.
    pub fn add_movable_references(&mut self, unit: &Unit, path: &Path) {
        let mut references = moving_gc::slots_with_references(unit, &path.slots);
        references.retain(|index| !self.slots.contains(index));
        self.slots.extend(references);
    }

    /// Finds the counted references that the loop's entry holds in a place that has no parameter.
    pub fn find_invariant_references(
        &mut self,
        graph: &Graph,
        counted: &CountedValues,
        entry: &Path,
    ) {
        // The entry may own a value that another path has since declared uncounted.
        let mut references = entry.references(graph, &counted.without_exemptions());
        references
            .retain(|&mut value| counted.contains(graph, value) || entry.owned.contains(value));
        references.retain(|&mut value| {
            entry.slots.iter().any(|(index, held)| held == value && !self.slots.contains(&index))
                || self.objects.invariant_fields().any(|field| field == value)
        });
        self.invariant_references = references;
    }
}

pub(super) struct LoopHeader {
    block: Block,
    variables: LoopVariables,
    /// For each slot, whether the body takes it to be dirty at the header.
    is_dirty: Vec<bool>,
}

impl LoopHeader {
    /// Gives `block` its parameters, and turns `path` from the entry's into that of any iteration.
    /// A carried slot may hold any of `slot_kinds`.
    pub fn enter(
        emitter: &mut Emitter,
        counted: &CountedValues,
        path: &mut Path,
        block: Block,
        mut variables: LoopVariables,
        slot_kinds: KindSet,
    ) -> LoopHeader {
        emitter.switch_to(block);
        path.start_gc_epoch(emitter);
        path.pacing = GcPacing::default();
        path.slots.set_base(emitter.graph_mut().add_param(block, Type::Int));
        for (position, &index) in variables.slots.iter().enumerate() {
            let param = emitter.graph_mut().add_param(block, Type::Guest(slot_kinds));
            match position < variables.assigned {
                true => path.slots.assign(index, param),
                false => path.slots.rename(index, param),
            }
        }
        variables.objects.add_params(emitter, block, &mut path.objects);
        let graph = emitter.graph_mut();
        for &value in &variables.invariant_references {
            path.own(graph, &counted.without_exemptions(), value);
        }
        for &value in &graph.blocks[block].params {
            path.own(graph, counted, value);
        }
        if let Some(tally) = &mut path.tally {
            *tally = Tally::new(graph.add_param(block, Type::Int));
        }
        let is_dirty = (0..path.slots.end()).map(|index| path.slots.is_dirty(index)).collect();
        LoopHeader { block, variables, is_dirty }
    }

    pub fn block(&self) -> Block {
        self.block
    }

    pub fn variables(&self) -> &LoopVariables {
        &self.variables
    }

    /// Whether a back edge must write the slot back, because the body expects it in memory.
    pub fn expects_in_memory(&self, index: usize) -> bool {
        self.is_dirty.get(index) != Some(&true)
    }
}
