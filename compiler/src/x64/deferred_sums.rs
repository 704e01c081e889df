//! Finds the additions that can be left to an exit.
//!
//! An interpreter's slot often holds an integer plus a constant that compiled code never needs,
//! such as the next value of a loop's index. Computing it only for frame states would cost an
//! instruction and a register. So the exit's table names the other integer, and the exit adds the
//! constant.
//!
//! Invariant: only boxes use a deferred sum, and after `lower_values` only frame states use boxes.

use crate::ir::*;
use cranelift_entity::EntitySet;

#[derive(Debug, Default)]
pub(super) struct DeferredSums {
    /// The values that some node other than a `box` uses.
    used_unboxed: EntitySet<Value>,
}

impl DeferredSums {
    pub fn new(graph: &Graph) -> DeferredSums {
        let mut used_unboxed = EntitySet::with_capacity(graph.nodes.len());
        // The operands of a state are guest values, and so no sums.
        for user in graph.placed().filter(|&user| !matches!(graph[user].op, Op::Box | Op::State)) {
            for &operand in &graph[user].args {
                used_unboxed.insert(operand);
            }
        }
        DeferredSums { used_unboxed }
    }

    /// If `value` is a deferred sum: the integer that an exit reads, and the constant that it adds.
    pub fn terms(&self, graph: &Graph, value: Value) -> Option<(Value, i32)> {
        let Node { op: Op::Iadd, args, .. } = &graph[value] else { return None };
        let addend = graph.as_int(args[1])?.try_into().ok()?;
        (!self.used_unboxed.contains(value)).then_some((args[0], addend))
    }
}
