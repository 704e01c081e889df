//! Simplifies the control-flow graph.
//!
//! Folded branches leave chains of blocks, and merges that only jump on. Those hide opportunities
//! from the passes that look at one block, such as `thread_jumps` and `remove_dead_stores`. This
//! sends the edges into an empty merge straight to its target, and joins each block to a sole
//! predecessor that jumps to it.
//!
//! Invariant: the block before a loop's header stays, as the preheader that `hoist_invariants`
//! needs.

use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::EntitySet;

pub(super) fn run(unit: &mut Unit) {
    // A template is copied many times, so each block less in it spares the later passes many.
    for template in unit.templates.values_mut() {
        merge(&mut template.graph);
    }
    merge(&mut unit.graph);
}

fn merge(graph: &mut Graph) {
    let mut cfg = Cfg::without_dominators(graph);
    if bypass_empty_blocks(graph, &cfg) {
        graph.drop_unreached_blocks();
        cfg = Cfg::without_dominators(graph);
    }
    join_straight_lines(graph, &cfg);
}

/// Whether the block is a merge with nothing but a jump, and neither a header nor a preheader.
fn is_empty_merge(graph: &Graph, cfg: &Cfg, block: Block) -> bool {
    graph.blocks[block].nodes.len() == 1
        && cfg.predecessors(block).len() > 1
        && !cfg.is_header(block)
        && matches!(graph.successors(block), &[target] if !cfg.is_header(target))
}

/// Sends the jumps to each empty merge on to its target. Returns whether there were any such
/// merges.
fn bypass_empty_blocks(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut empty = graph.layout.clone();
    empty.retain(|&block| is_empty_merge(graph, cfg, block));
    if empty.is_empty() {
        return false;
    }
    let needed = with_params_used_elsewhere(graph, &empty);
    let mut places = graph.value_table::<Option<(Block, u32)>>();
    // Latest first, so that each jump is changed once.
    for &block in empty.iter().rev().filter(|&&block| !needed.contains(block)) {
        let BlockData { params, nodes, .. } = &graph.blocks[block];
        params.iter().zip(0..).for_each(|(&param, index)| places[param] = Some((block, index)));
        let onward = graph[nodes[0]].clone();
        for &from in cfg.predecessors(block) {
            let Some(jump) = graph.terminator(from) else { continue };
            let passed = |&arg: &Value| match places[arg] {
                Some((home, index)) if home == block => graph[jump].args[index as usize],
                _ => arg,
            };
            let args = onward.args.iter().map(passed).collect();
            (graph[jump].imm, graph[jump].args) = (onward.imm, args);
        }
    }
    true
}

/// Those of `blocks` that cannot be bypassed, because another block uses one of their parameters.
fn with_params_used_elsewhere(graph: &Graph, blocks: &[Block]) -> EntitySet<Block> {
    let mut homes = graph.value_table::<Option<Block>>();
    for &block in blocks {
        graph.blocks[block].params.iter().for_each(|&param| homes[param] = Some(block));
    }
    let mut found = EntitySet::new();
    for &block in &graph.layout {
        let operands = graph.blocks[block].nodes.iter().flat_map(|&user| &graph[user].args);
        found.extend(operands.filter_map(|&operand| homes[operand]).filter(|&home| home != block));
    }
    found
}

fn join_straight_lines(graph: &mut Graph, cfg: &Cfg) {
    let (mut substitution, mut joined) = (Substitution::new(graph), EntitySet::new());
    let mut layout = std::mem::take(&mut graph.layout);
    layout.retain(|&block| {
        while let &[next] = graph.successors(block)
            && cfg.predecessors(next).len() == 1
            && let Some(jump) = graph.blocks[block].nodes.pop()
        {
            let BlockData { params, nodes, .. } = std::mem::take(&mut graph.blocks[next]);
            for (param, &arg) in params.into_iter().zip(&graph[jump].args) {
                substitution.replace(param, substitution.resolve(arg));
            }
            graph.blocks[block].nodes.extend(nodes);
            joined.insert(next);
        }
        !joined.contains(block)
    });
    graph.layout = layout;
    substitution.apply(graph);
}
