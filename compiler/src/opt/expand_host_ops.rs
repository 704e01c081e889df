//! Replaces each host op with a copy of its template.
//!
//! Until now, a sequence such as a write barrier has been one node, which the passes could share or
//! remove whole. The op's block is split there, the template's blocks go in between, and its
//! returns become jumps to the second half, whose parameter is the result.
//!
//! Invariant: afterwards the unit has no host op and no template. The back end relies on that.

use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::SecondaryMap;

pub(super) fn run(unit: &mut Unit) {
    let (graph, templates) = (&mut unit.graph, std::mem::take(&mut unit.templates));
    if templates.is_empty() {
        return;
    }
    // Each time that the graph grows, all of it is copied. So this makes room for `lower_values` too.
    graph.nodes.reserve(2 * graph.nodes.len());
    graph.blocks.reserve(3 * graph.blocks.len());
    let mut results = Substitution::new(graph);
    for mut block in std::mem::take(&mut graph.layout) {
        graph.layout.push(block);
        for value in std::mem::take(&mut graph.blocks[block].nodes) {
            let Imm::HostOp(template, _) = graph[value].imm else {
                graph.blocks[block].nodes.push(value);
                continue;
            };
            block = expand(graph, block, graph[value].clone(), &templates[template].graph);
            if let Some(&result) = graph.blocks[block].params.first() {
                results.replace(value, result);
            }
        }
    }
    results.apply(graph);
}

/// Copies a template, with its entry block appended to `from`. Returns the block that its returns
/// go to.
fn expand(graph: &mut Graph, from: Block, op: Node, template: &Graph) -> Block {
    let (entry, is_cold) = (template.layout[0], graph.blocks[from].cold);
    let new_block = |graph: &mut Graph, cold: bool| {
        let block = graph.blocks.push(BlockData { cold: cold || is_cold, ..BlockData::default() });
        *graph.layout.push_mut(block)
    };
    let (mut blocks, mut values) =
        (SecondaryMap::with_default(from), template.value_table::<Option<Value>>());
    blocks.resize(template.blocks.len());
    for (&param, &arg) in template.blocks[entry].params.iter().zip(&op.args) {
        values[param] = Some(arg);
    }
    for &block in &template.layout[1..] {
        blocks[block] = new_block(graph, template.blocks[block].cold);
        for &param in &template.blocks[block].params {
            values[param] = Some(graph.add_param(blocks[block], template[param].ty));
        }
    }
    let after = new_block(graph, false);
    if op.ty != Type::Void {
        graph.add_param(after, op.ty);
    }

    for &block in &template.layout {
        for &value in &template.blocks[block].nodes {
            let mut node = template[value].clone().at(op.site);
            for arg in &mut node.args {
                *arg = values[*arg].unwrap_or_else(|| copy_constant(graph, template, *arg));
            }
            match &mut node.imm {
                Imm::Target(target) => *target = blocks[*target],
                Imm::Targets(targets) => *targets = targets.map(|target| blocks[target]),
                _ if node.op == Op::Return => {
                    (node.op, node.imm) = (Op::Jump, Imm::Target(after));
                    node.args.truncate(graph.blocks[after].params.len());
                }
                _ => {}
            }
            values[value] = Some(graph.append(blocks[block], node));
        }
    }
    after
}

/// Copies a template's constant into the unit. Its only possible operand is a payload, which has
/// none.
fn copy_constant(graph: &mut Graph, template: &Graph, constant: Value) -> Value {
    let mut node = template[constant].clone();
    node.args.iter_mut().for_each(|payload| *payload = graph.add(template[*payload].clone()));
    graph.add(node)
}
