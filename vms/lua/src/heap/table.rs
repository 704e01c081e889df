//! Tables: an array part, and a hash part whose colliding nodes are linked in chains.

use super::handle::items;
use super::{
    string::Str,
    value::{Value, object},
};
use crate::abi::{self, TValue};
use crate::schema::*;

object!(Table(abi::Table));

impl Value {
    pub fn as_table(self) -> Option<Table> {
        Table::wrap(self.pointer(TABLE))
    }
}

impl Table {
    pub fn metatable(self) -> Option<Table> {
        Table::wrap(self.raw().metatable)
    }

    pub fn is_watched(self) -> bool {
        self.raw().flags & abi::WATCHED != 0
    }

    pub fn mark_watched(self) {
        self.update(|raw| raw.flags |= abi::WATCHED);
    }

    /// Whether an integer past `alimit`, or an object, may be a key of its hash part.
    pub fn may_hash(self, key: Value) -> bool {
        let is_appended = key == Value::integer(i64::from(self.raw().alimit) + 1);
        !self.raw().lastfree.is_null() && !is_appended && HASHED_KEYS.contains(key.kind())
    }

    pub fn log_node_count(self) -> u8 {
        self.raw().lsizenode
    }

    fn nodes(&self) -> &[abi::Node] {
        // SAFETY: a table always has this many nodes, if only the shared dummy.
        unsafe { items(self.raw().node, 1 << self.raw().lsizenode) }
    }

    /// The indices of the nodes that a search for `key` may visit.
    pub fn chain(&self, key: Str) -> impl Iterator<Item = usize> {
        let nodes = self.nodes();
        std::iter::successors(Some(key.hash() as usize & (nodes.len() - 1)), |&index| {
            (nodes[index].next != 0).then(|| index.wrapping_add_signed(nodes[index].next as isize))
        })
    }

    /// The index of the node that has `key`, though maybe with no value.
    pub fn find(self, key: Str) -> Option<usize> {
        let has_key =
            |node: &abi::Node| node.key_tag == tag_of(STRING) && node.key == key.address() as u64;
        self.chain(key).find(|&index| has_key(&self.nodes()[index]))
    }

    pub fn node_value(self, index: usize) -> Value {
        let abi::Node { payload, tag, .. } = self.nodes()[index];
        // SAFETY: what a live table holds is alive.
        unsafe { Value::new(TValue { payload, tag }) }
    }

    pub fn field(self, key: Str) -> Value {
        self.find(key).map_or(Value::NIL, |index| self.node_value(index))
    }

    /// The element at `index`, if that is within `alimit`.
    pub fn element(self, index: i64) -> Option<Value> {
        let offset = (index as u64).wrapping_sub(1);
        // SAFETY: the array has at least `alimit` elements, and what it holds is alive.
        (offset < self.raw().alimit.into())
            .then(|| unsafe { Value::new(*self.raw().array.add(offset as usize)) })
    }
}
