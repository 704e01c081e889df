//! Replaces values with others.
//!
//! The graph has no use lists, so a pass collects its replacements here and then rewrites all
//! operands in one sweep. A replacement may itself be replaced, as long as no cycle forms.

use crate::ir::{Graph, Node, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

pub(super) struct Substitution {
    replacements: SecondaryMap<Value, PackedOption<Value>>,
    is_empty: bool,
}

impl Substitution {
    pub fn new(graph: &Graph) -> Substitution {
        Substitution { replacements: graph.value_table(), is_empty: true }
    }

    pub fn replace(&mut self, old: Value, new: Value) {
        if old != new {
            self.replacements[old] = new.into();
            self.is_empty = false;
        }
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.replacements[value].expand() {
            value = next;
        }
        value
    }

    #[inline]
    pub fn apply_to(&self, user: &mut Node) {
        for arg in &mut user.args {
            *arg = self.resolve(*arg);
        }
    }

    /// Rewrites the operands of every placed node.
    pub fn apply(&self, graph: &mut Graph) {
        if self.is_empty {
            return;
        }
        for &block in &graph.layout {
            for &user in &graph.blocks[block].nodes {
                self.apply_to(&mut graph.nodes[user]);
            }
        }
    }
}
