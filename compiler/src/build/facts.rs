//! What a host has found out about a value on the current path, such as the exact class of an
//! object. A fact lasts while a slot has the value, and survives a merge where all paths agree.

use super::Builder;
use super::paths::{Edge, Path};
use crate::ir::Value;

impl Path {
    fn fact(&self, value: Value) -> Option<u64> {
        self.facts.iter().rev().find(|(known, _)| *known == value).map(|&(_, fact)| fact)
    }

    /// `source` gives what an edge has in the place of a merged value.
    pub fn merge_host_facts(&mut self, edges: &[Edge], source: impl Fn(usize, Value) -> Value) {
        let known = self.facts.iter().map(|&(value, _)| value);
        let mut values: Vec<_> = known.chain(self.slots.iter().filter_map(|it| it.value)).collect();
        values.sort_unstable();
        values.dedup();
        let agreed = |value: Value| {
            let mut facts =
                edges.iter().zip(0..).map(|(it, edge)| it.path.fact(source(edge, value)));
            let first = facts.next()??;
            facts.all(|other| other == Some(first)).then_some((value, first))
        };
        self.facts = values.into_iter().filter_map(agreed).collect();
    }
}

impl Builder {
    /// Keeps a word about a value, such as its exact class, while a slot has it and all paths agree.
    pub fn learn(&mut self, value: Value, fact: u64) {
        self.path.facts.push((value, fact));
    }

    /// What was last learned about the value on this path.
    pub fn fact(&self, value: Value) -> Option<u64> {
        self.path.fact(value)
    }

    /// For the start of a loop, or a call, after which some facts may no longer hold.
    pub fn keep_facts(&mut self, still_holds: impl Fn(u64) -> bool) {
        self.path.facts.retain(|&(_, fact)| still_holds(fact));
    }

    pub(super) fn drop_unused_facts(&mut self) {
        let Builder { path: Path { facts, slots, .. }, uncounted, .. } = self;
        facts.retain(|&(value, _)| {
            uncounted.contains(&value) || slots.iter().any(|slot| slot.value == Some(value))
        });
    }
}
