//! Computes what is known where several forward edges meet.
//!
//! Each part of a [`Path`] has its own rule for merging, and this applies them in the order in
//! which they depend on each other. First come the parts that only keep what all edges agree on.
//! Then values are merged, which adds the block's parameters. Owned references and facts come last,
//! since they are about the merged values.
//!
//! No code is emitted on the edges here. The builder does that afterwards, so that this holds:
//!
//! Invariant: at its jump, each edge has in memory every slot that the merged path has no value
//! for, and owns exactly the references that the merged path owns.

use super::emitter::Emitter;
use super::escape::ObjectMerge;
use super::moving_gc;
use super::path::{Edge, Passed, Path};
use super::phis::Phis;
use super::refcounts::{CountedValues, OwnedReferences, References};
use super::tally::Tally;
use crate::ir::*;

pub(super) struct Merge {
    /// The new block, and the arguments of each edge.
    pub phis: Phis,
    /// What is known at the start of that block.
    pub path: Path,
    /// The merged values that the host passed.
    pub passed: Passed,
}

impl Merge {
    /// `edges` has at least two entries, and `objects` is the plan for their virtual objects.
    pub fn new(
        emitter: &mut Emitter,
        counted: &CountedValues,
        edges: &[Edge],
        objects: ObjectMerge,
    ) -> Merge {
        let block = emitter.new_block(edges.iter().all(|edge| emitter.is_cold(edge.block)));
        let path = intersect(edges);
        let phis = Phis::new(block, edges.len(), path.epoch);
        let mut merge = Merge { phis, path, passed: Passed::new() };
        merge.merge_values(emitter, edges, objects);
        if counted.is_enabled() {
            merge.merge_ownership(emitter.graph(), counted, edges);
        }
        merge.merge_facts(emitter.graph(), edges);
        merge
    }

    /// The references that an edge must own at its jump.
    pub fn references_on_edge(&self, graph: &Graph, edge: usize) -> References {
        self.path.owned.as_slice().iter().map(|&it| self.phis.on_edge(graph, edge, it)).collect()
    }

    fn merge_values(&mut self, emitter: &mut Emitter, edges: &[Edge], mut objects: ObjectMerge) {
        let Merge { phis, path, passed } = self;
        if objects.rename(emitter.graph_mut(), phis.block()) {
            // The callers' states may list an object under its old name.
            path.states.forget_callers_from(0);
        }
        path.slots.set_base(phis.merge(emitter, edges.iter().map(|edge| edge.path.slots.base())));
        if let Some(tally) = &mut path.tally {
            *tally = Tally::merge(emitter, phis, edges.iter().filter_map(|edge| edge.path.tally));
        }
        // Most slots are the same on all edges, and this spares them the general case.
        let can_shortcut = objects.is_empty() && !moving_gc::objects_move(emitter.unit());
        path.slots.merge_values(|index, first| {
            let column = edges.iter().filter_map(|edge| edge.path.slots.value(index));
            match can_shortcut && column.clone().all(|value| value == first) {
                true => first,
                false => objects.merge_value(emitter, phis, column),
            }
        });
        for index in 0..edges[0].passed.len() {
            let column = edges.iter().map(|edge| edge.path.objects.resolve(edge.passed[index]));
            passed.push(objects.merge_value(emitter, phis, column));
        }
        path.objects = objects.finish(emitter, phis, edges);
    }

    fn merge_ownership(&mut self, graph: &Graph, counted: &CountedValues, edges: &[Edge]) {
        let Merge { phis, path, passed } = self;
        let mut incoming = edges.iter().map(|edge| &edge.path.owned);
        // An edge may own a value that another path has since declared uncounted.
        let held = path
            .references(graph, &counted.without_exemptions())
            .into_iter()
            .chain(passed.iter().copied());
        let on_edge = |edge, value| phis.on_edge(graph, edge, value);
        path.owned = OwnedReferences::merge(incoming.clone(), held, on_edge);
        // The same references in the same order keep a checkpoint valid.
        path.owned.adopt_order_of(&edges[0].path.owned);
        if incoming.any(|owned| owned.as_slice() != path.owned.as_slice()) {
            path.states.note_ownership_change();
        }
    }

    fn merge_facts(&mut self, graph: &Graph, edges: &[Edge]) {
        let incoming = edges.iter().map(|edge| &edge.path.facts);
        let on_edge = |edge, value| self.phis.on_edge(graph, edge, value);
        self.path.facts.merge(incoming, self.path.slots.values(), on_edge);
    }
}

/// The first edge's path, with those parts merged that need no block parameter.
fn intersect(edges: &[Edge]) -> Path {
    let mut merged = edges[0].path.clone();
    for Edge { path, .. } in &edges[1..] {
        merged.slots.intersect(&path.slots);
        merged.states.intersect(&path.states);
        merged.epoch.intersect(path.epoch);
        merged.pacing.intersect(path.pacing);
        merged.needs_patchpoint |= path.needs_patchpoint;
    }
    merged
}
