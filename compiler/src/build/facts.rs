//! What a host has found out about values on one path, such as the exact class of an object.
//!
//! The IR's types know only kinds. A host that has guarded something finer records it here, as a
//! word whose meaning is its own, so that it need not emit the guard again.
//!
//! Invariant: a fact holds on every route to the current point. So it survives a merge only if all
//! edges have it. The host drops the facts that a call or a loop may falsify.

use crate::ir::Value;

#[derive(Clone, Default)]
pub(super) struct Facts {
    /// Oldest first. A later fact about a value overrides an earlier one.
    entries: Vec<(Value, u64)>,
}

impl Facts {
    pub fn learn(&mut self, value: Value, fact: u64) {
        self.entries.push((value, fact));
    }

    pub fn get(&self, value: Value) -> Option<u64> {
        self.entries.iter().rev().find(|(known, _)| *known == value).map(|&(_, fact)| fact)
    }

    pub fn retain(&mut self, keep: impl Fn(Value, u64) -> bool) {
        self.entries.retain(|&(value, fact)| keep(value, fact));
    }

    /// Turns the facts of a merge's first edge into those that all `edges` agree on, about their
    /// own values or about those `in_slots` after the merge. `on_edge` gives what an edge has in
    /// the place of a merged value.
    pub fn merge<'a>(
        &mut self,
        edges: impl Iterator<Item = &'a Facts> + Clone,
        in_slots: impl Iterator<Item = Value>,
        on_edge: impl Fn(usize, Value) -> Value,
    ) {
        if self.entries.is_empty() {
            return;
        }
        let mut values: Vec<_> =
            self.entries.iter().map(|&(value, _)| value).chain(in_slots).collect();
        values.sort_unstable();
        values.dedup();
        let agreed = |value: Value| {
            let mut facts =
                edges.clone().enumerate().map(|(edge, it)| it.get(on_edge(edge, value)));
            let first = facts.next()??;
            facts.all(|other| other == Some(first)).then_some((value, first))
        };
        self.entries = values.into_iter().filter_map(agreed).collect();
    }
}
