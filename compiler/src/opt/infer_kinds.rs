//! Type propagation. Every derived guest value starts with no kinds and gains those that reach it,
//! so a loop variable that is an integer on entry and stays one is found to be an integer.

use crate::ir::*;

pub(super) fn run(unit: &mut Unit) {
    let graph = &mut unit.graph;
    let params = graph.layout.iter().flat_map(|&block| &graph.blocks[block].params).copied();
    let derives = |node: &Node| {
        matches!(node.op, Op::Param | Op::Narrow | Op::GuardKind | Op::Select | Op::Jump)
    };
    let derived: Vec<Value> =
        params.chain(graph.placed()).filter(|&value| derives(&graph[value])).collect();
    for &value in &derived {
        if graph[value].ty.is_guest() {
            graph[value].ty = Type::Guest(KindSet::EMPTY);
        }
    }
    while derived.iter().fold(false, |changed, &value| propagate(graph, value) | changed) {}
}

fn propagate(graph: &mut Graph, value: Value) -> bool {
    let node = &graph[value];
    let kinds_of = |index: usize| graph[node.args[index]].ty.kinds();
    let kinds = match (node.op, node.imm) {
        (Op::Narrow | Op::GuardKind, imm) => kinds_of(node.args.len() - 1) & imm.kinds(),
        (Op::Select, _) => kinds_of(1) | kinds_of(2),
        (_, Imm::Target(target)) => {
            return (0..node.args.len()).fold(false, |changed, index| {
                let kinds = graph[graph[value].args[index]].ty.kinds();
                widen(graph, graph.blocks[target].params[index], kinds) | changed
            });
        }
        _ => KindSet::EMPTY,
    };
    widen(graph, value, kinds)
}

fn widen(graph: &mut Graph, value: Value, kinds: KindSet) -> bool {
    let known = graph[value].ty.kinds();
    let grows = !kinds.is_within(known);
    if grows {
        graph[value].ty = Type::Guest(known | kinds);
    }
    grows
}
