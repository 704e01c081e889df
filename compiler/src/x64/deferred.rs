//! Finds the work that can be left to an exit.
//!
//! An interpreter's slot often holds an integer plus a constant that compiled code never needs,
//! such as the next value of a loop's index. Computing it only for frame states would cost an
//! instruction and a register. So the exit's table names the other integer, and the exit adds the
//! constant.
//!
//! Likewise, a kind guard's exit reports the tag that failed it. If nothing else needs that tag, the
//! guard compares it where it lies, and the exit reads it from there.
//!
//! Invariants:
//! - Only boxes use a deferred sum, and after `lower_values` only frame states use boxes.
//! - No write lies between a deferred load and its guard.

use crate::ir::*;
use cranelift_entity::EntitySet;

#[derive(Debug, Default)]
pub(super) struct Deferred {
    /// The values that some node other than a `box` uses.
    used_unboxed: EntitySet<Value>,
    tags: EntitySet<Value>,
}

/// A value as another plus a constant.
fn as_sum(graph: &Graph, value: Value) -> Option<(Value, i32)> {
    let Node { op: Op::Iadd, args, .. } = &graph[value] else { return None };
    Some((args[0], graph.as_int(args[1])?.try_into().ok()?))
}

/// The base and the offset of a byte's load, if it needs no index.
fn place_of_byte(graph: &Graph, value: Value) -> Option<(Value, i32)> {
    let Node { op: Op::Load, imm: Imm::Access(access), args, .. } = &graph[value] else {
        return None;
    };
    let (base, addend) = as_sum(graph, args[0]).unwrap_or((args[0], 0));
    let offset = access.offset.checked_add(addend)?;
    (access.width == Width::U8 && graph[base].op != Op::Iadd).then_some((base, offset))
}

impl Deferred {
    pub fn new(graph: &Graph) -> Deferred {
        let mut used_unboxed = EntitySet::with_capacity(graph.nodes.len());
        // The operands of a state are guest values, and so no sums.
        for user in graph.placed().filter(|&user| !matches!(graph[user].op, Op::Box | Op::State)) {
            for &operand in &graph[user].args {
                used_unboxed.insert(operand);
            }
        }
        Deferred { used_unboxed, tags: EntitySet::new() }
    }

    /// If `value` is a deferred sum: the integer that an exit reads, and the constant that it adds.
    pub fn terms(&self, graph: &Graph, value: Value) -> Option<(Value, i32)> {
        as_sum(graph, value).filter(|_| !self.used_unboxed.contains(value))
    }

    /// Has the exit read `tag` from memory if it can, and returns whether it will.
    pub fn defer_tag(&mut self, graph: &Graph, tag: Value) -> bool {
        place_of_byte(graph, tag).is_some() && self.tags.insert(tag)
    }

    /// If `tag` is a deferred load: the address that an exit reads, and the offset from that.
    pub fn place_of_tag(&self, graph: &Graph, tag: Value) -> Option<(Value, i32)> {
        self.tags.contains(tag).then(|| place_of_byte(graph, tag))?
    }
}
