//! The parameters of a block at which forward edges meet. They are this IR's form of phis.
//!
//! All edges are known when the block is made, so a parameter is added only where they really
//! differ. A *column* is what each edge has in one place, such as a slot, in the order of the
//! edges.
//!
//! Invariant: each edge has one argument for each parameter of the block, in the same order.

use super::emitter::Emitter;
use super::moving_gc::GcEpoch;
use crate::ir::*;
use smallvec::SmallVec;

pub(super) type Arguments = SmallVec<[Value; 8]>;

pub(super) struct Phis {
    block: Block,
    /// For each edge. An argument is not yet boxed to the type of its parameter.
    arguments: Vec<Arguments>,
    /// The epoch after the merge. A reference that is stale in it needs a parameter as a new name.
    epoch: GcEpoch,
}

impl Phis {
    pub fn new(block: Block, edges: usize, epoch: GcEpoch) -> Phis {
        Phis { block, arguments: vec![Arguments::new(); edges], epoch }
    }

    pub fn block(&self) -> Block {
        self.block
    }

    /// The value that stands for a column after the merge: one that all edges share, or else a new
    /// parameter.
    pub fn merge(
        &mut self,
        emitter: &mut Emitter,
        column: impl Iterator<Item = Value> + Clone,
    ) -> Value {
        if let Some(shared) = common_refinement(emitter.graph(), column.clone())
            && !self.epoch.is_stale(emitter.unit(), shared)
        {
            return shared;
        }
        let ty = emitter.common_type(column.clone());
        for (value, arguments) in column.zip(&mut self.arguments) {
            arguments.push(value);
        }
        emitter.graph_mut().add_param(self.block, ty)
    }

    /// The inverse of `merge`: what an edge has in the place of a merged value.
    pub fn on_edge(&self, graph: &Graph, edge: usize, merged: Value) -> Value {
        let position = graph.blocks[self.block].params.iter().position(|&param| param == merged);
        position.map_or(merged, |position| self.arguments[edge][position])
    }

    /// Hands over an edge's arguments, for its jump. `on_edge` cannot be asked about it afterwards.
    pub fn take_arguments(&mut self, edge: usize) -> Arguments {
        std::mem::take(&mut self.arguments[edge])
    }
}

/// The most refined value that each of `values` either is or refines. For example, two guards on
/// one value have that value in common.
fn common_refinement(
    graph: &Graph,
    mut values: impl Iterator<Item = Value> + Clone,
) -> Option<Value> {
    let mut candidates = graph.refinements(values.next()?);
    candidates.find(|&candidate| {
        values.clone().all(|value| graph.refinements(value).any(|other| other == candidate))
    })
}
