//! Replaces values with others.
//!
//! The graph has no use lists, so a pass collects its replacements here and then rewrites all
//! operands in one sweep. A replacement may itself be replaced, as long as no cycle forms.

use crate::ir::{Graph, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

#[derive(Default)]
pub(super) struct Substitution {
    replacements: SecondaryMap<Value, PackedOption<Value>>,
}

impl Substitution {
    pub fn replace(&mut self, old: Value, new: Value) {
        if old != new {
            self.replacements[old] = new.into();
        }
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.replacements[value].expand() {
            value = next;
        }
        value
    }

    pub fn apply_to(&self, graph: &mut Graph, user: Value) {
        for arg in &mut graph[user].args {
            *arg = self.resolve(*arg);
        }
    }

    /// Rewrites the operands of every placed node.
    pub fn apply(&self, graph: &mut Graph) {
        if self.replacements.is_empty() {
            return;
        }
        for user in graph.placed().collect::<Vec<_>>() {
            self.apply_to(graph, user);
        }
    }
}
