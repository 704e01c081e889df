//! Copies the nodes of a block as they would be if it were entered by one particular jump.
//!
//! The block's parameters map to that jump's arguments, and each node that is copied maps to its
//! copy.

use crate::ir::*;
use rustc_hash::FxHashMap;

pub(super) struct Copier {
    copies: FxHashMap<Value, Value>,
}

impl Copier {
    pub fn entering(graph: &Graph, block: Block, jump: Value) -> Copier {
        let params = graph.blocks[block].params.iter().copied();
        Copier { copies: params.zip(graph[jump].args.iter().copied()).collect() }
    }

    /// A value that has no copy stands for itself.
    pub fn copy_of(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    pub fn set_copy(&mut self, value: Value, copy: Value) {
        self.copies.insert(value, copy);
    }

    /// The node, with the copies of its operands.
    pub fn node(&self, graph: &Graph, value: Value) -> Node {
        let mut node = graph[value].clone();
        node.args.iter_mut().for_each(|arg| *arg = self.copy_of(*arg));
        node
    }

    pub fn append(&mut self, graph: &mut Graph, block: Block, value: Value) {
        let copy = graph.append(block, self.node(graph, value));
        self.set_copy(value, copy);
    }
}
