//! Removes each block parameter that only ever receives one value besides itself, or the same
//! values as another parameter.
//!
//! The builder gives a loop's header a parameter for all that the loop may change, and folded
//! branches leave merges with fewer edges. Such a parameter hides its value from every other pass.
//! Removing one can make another trivial, so this repeats until nothing changes.
//!
//! The one value dominates all edges into the block, so it can replace the parameter everywhere.

use super::substitution::Substitution;
use crate::ir::*;

const MAX_TWIN_DISTANCE: usize = 4;

pub(super) fn run(unit: &mut Unit) {
    let graph = &mut unit.graph;
    let cfg = Cfg::without_dominators(graph);
    let mut substitution = Substitution::new(graph);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for position in 1..graph.layout.len() {
            let block = graph.layout[position];
            for index in (0..graph.blocks[block].params.len()).rev() {
                let param = graph.blocks[block].params[index];
                let jumps =
                    cfg.predecessors(block).iter().filter_map(|&from| graph.terminator(from));
                let args = jumps.map(|jump| substitution.resolve(graph[jump].args[index]));
                let mut others = args.filter(|&arg| arg != param);
                let only = others.next().filter(|&first| others.all(|arg| arg == first));
                if let Some(equal) = only.or_else(|| twin(graph, &cfg, &substitution, block, index))
                {
                    substitution.replace(param, equal);
                    remove_param(graph, &cfg, block, index);
                    changed = true;
                }
            }
        }
    }
    substitution.apply(graph);
}

/// An earlier parameter nearby that receives the same values, as a loop's index and its copy do.
fn twin(
    graph: &Graph,
    cfg: &Cfg,
    known: &Substitution,
    block: Block,
    index: usize,
) -> Option<Value> {
    let params = &graph.blocks[block].params;
    let jumps = || cfg.predecessors(block).iter().filter_map(|&from| graph.terminator(from));
    let is_twin = |&other: &usize| {
        let arg = |jump: Value, index: usize| known.resolve(graph[jump].args[index]);
        graph[params[other]].ty == graph[params[index]].ty
            && jumps().all(|jump| arg(jump, other) == arg(jump, index))
    };
    (index.saturating_sub(MAX_TWIN_DISTANCE)..index).find(is_twin).map(|other| params[other])
}

/// Removes a parameter, and its argument from each jump to the block.
pub(super) fn remove_param(graph: &mut Graph, cfg: &Cfg, block: Block, index: usize) {
    graph.blocks[block].params.remove(index);
    for &from in cfg.predecessors(block) {
        if let Some(jump) = graph.terminator(from) {
            graph[jump].args.remove(index);
        }
    }
}
