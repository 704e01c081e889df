//! Checks that a template can be copied to any place in a unit.

use crate::Error;
use crate::ir::*;

const MAX_NODES: usize = 500;
const MAX_EXPANDED_NODES: usize = 10 * crate::build::MAX_NODES;

pub(super) fn check(unit: &Unit) -> Result<(), Error> {
    for (name, Template { graph, .. }) in &unit.templates {
        let size = graph.nodes.len() + graph.blocks.len();
        ensure!(
            !graph.layout.is_empty() && size <= MAX_NODES,
            "{name} must have 1 to {MAX_NODES} blocks and nodes"
        );
        for node in graph.nodes.values() {
            let is_bound = matches!(node.op, Op::State | Op::Virtual | Op::TailCall | Op::Symbol);
            ensure!(
                !is_bound && !super::is_visible_effect(node),
                "{name} has a `{}` that ties it to one place",
                node.op
            );
        }
        let alone = Unit { graph: graph.clone(), ..Unit::new(unit.schema.clone()) };
        super::check_graph(&alone).map_err(|error| error.after(&format!("reading {name}")))?;
    }
    let copies = unit.graph.placed().filter_map(|value| match unit.graph[value].imm {
        Imm::HostOp(template, _) => Some(unit.templates.get(template)?.graph.nodes.len()),
        _ => None,
    });
    ensure!(
        copies.sum::<usize>() <= MAX_EXPANDED_NODES,
        "the host ops come to more than {MAX_EXPANDED_NODES} nodes"
    );
    Ok(())
}
