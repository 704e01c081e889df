//! Finds the integers that are another plus a constant, and that only frame states need. The code
//! does not compute them; an exit adds the constant.

use crate::ir::*;
use cranelift_entity::EntitySet;

#[derive(Debug, Default)]
pub(super) struct DeferredSums {
    /// Once values are lowered, only states and descriptions use a box.
    used_unboxed: EntitySet<Value>,
}

impl DeferredSums {
    pub fn new(graph: &Graph) -> DeferredSums {
        let mut used_unboxed = EntitySet::with_capacity(graph.nodes.len());
        let users = graph.placed().filter(|&user| graph[user].op != Op::Box);
        used_unboxed.extend(users.flat_map(|user| &graph[user].args).copied());
        DeferredSums { used_unboxed }
    }

    /// The integer that an exit reads for `value`, and what it adds, if the sum is left to it.
    pub fn terms(&self, graph: &Graph, value: Value) -> Option<(Value, i32)> {
        let Node { op: Op::Iadd, args, .. } = &graph[value] else { return None };
        let addend = graph.as_int(args[1])?.try_into().ok()?;
        (!self.used_unboxed.contains(value)).then_some((args[0], addend))
    }
}
