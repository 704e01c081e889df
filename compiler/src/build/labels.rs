//! The host's labels, each with the edges that wait for it to be bound.
//!
//! Invariant: when the unit is finished no edge is left waiting, since its block has no terminator.

use super::path::Edge;
use crate::ir::Site;

/// The target of forward jumps, which may pass values to it. It is bound once, after the last jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(#[doc(hidden)] pub usize);

#[derive(Default)]
pub(super) struct Labels {
    waiting: Vec<Vec<Edge>>,
}

impl Labels {
    pub fn count(&self) -> usize {
        self.waiting.len()
    }

    pub fn create(&mut self) -> Label {
        self.waiting.push(Vec::new());
        Label(self.waiting.len() - 1)
    }

    pub fn add_edge(&mut self, label: Label, edge: Edge) {
        self.waiting[label.0].push(edge);
    }

    pub fn take_edges(&mut self, label: Label) -> Vec<Edge> {
        std::mem::take(&mut self.waiting[label.0])
    }

    /// The instruction with a jump to a label that was not bound afterwards, if there is one.
    pub fn first_dangling_jump(&self) -> Option<Site> {
        self.waiting.iter().flatten().next().map(|edge| edge.site)
    }
}
