//! Passes the bare payload for each block parameter that has only one kind.
//!
//! The builder's loop variables are guest values. Once `propagate_constants` has found that one is
//! always an integer or a float, it can go around the loop unboxed, in one register of the right
//! class. Each jump unboxes its argument and the block boxes its parameter again, so no user has to
//! change; those conversions then fold away. A parameter whose kind has no payload is replaced by a
//! constant.

use super::substitution::Substitution;
use crate::ir::*;

pub(super) fn run(unit: &mut Unit) {
    let (graph, model) = (&mut unit.graph, &unit.schema.values);
    let cfg = Cfg::new(graph);
    let mut substitution = Substitution::new(graph);
    for block in graph.layout.clone() {
        for index in 0..graph.blocks[block].params.len() {
            let param = graph.blocks[block].params[index];
            let Some(kind) = graph[param].ty.kinds().single() else { continue };
            let boxed = |payload: &[Value]| {
                Node::new(Op::Box, Type::Guest(kind.into()), Imm::Kind(kind), payload)
            };
            let ty = model.info(kind).repr.unboxed();
            if ty == Type::Void {
                substitution.replace(param, graph.add(boxed(&[])));
                continue;
            }
            let payload = graph.add(Node::new(Op::Param, ty, Imm::None, &[]));
            let reboxed = graph.add(boxed(&[payload]));
            graph.blocks[block].params[index] = payload;
            graph.blocks[block].nodes.insert(0, reboxed);
            substitution.replace(param, reboxed);
            for &from in cfg.predecessors(block) {
                let Some(jump) = graph.blocks[from].nodes.pop() else { continue };
                let unbox = Node::new(Op::Unbox, ty, Imm::None, &[graph[jump].args[index]]);
                graph[jump].args[index] = graph.append(from, unbox.at(graph[jump].site));
                graph.blocks[from].nodes.push(jump);
            }
        }
    }
    substitution.apply(graph);
}
