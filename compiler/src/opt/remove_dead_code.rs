//! Removes the nodes and block parameters that no effect, guard or branch depends on.
//!
//! Other passes leave the nodes that they replace in place, and this one sweeps them up. It marks
//! from the nodes that cannot be removed. A jump's argument is live only if its parameter is, so a
//! loop variable that only feeds itself goes too. Frame states are operands of guards, so all that
//! an exit needs stays.

use super::remove_trivial_params::remove_param;
use crate::ir::*;
use cranelift_entity::SecondaryMap;

pub(super) fn run(unit: &mut Unit) {
    let graph = &mut unit.graph;
    let cfg = Cfg::without_dominators(graph);
    let is_live = find_live(graph, &cfg);
    for position in 0..graph.layout.len() {
        let block = graph.layout[position];
        graph.blocks[block].nodes.retain(|&mut value| is_live[value]);
        for index in (0..graph.blocks[block].params.len()).rev() {
            if position > 0 && !is_live[graph.blocks[block].params[index]] {
                remove_param(graph, &cfg, block, index);
            }
        }
    }
}

fn find_live(graph: &Graph, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let mut param_places = graph.value_table::<Option<(Block, u32)>>();
    for &block in &graph.layout {
        for (&param, index) in graph.blocks[block].params.iter().zip(0..) {
            param_places[param] = Some((block, index));
        }
    }
    let mut is_live = graph.value_table();
    let mut work = Vec::new();
    for root in graph.placed().filter(|&value| !graph[value].is_removable()) {
        is_live[root] = true;
        work.push(root);
        while let Some(value) = work.pop() {
            let mut mark = |operand| {
                if !std::mem::replace(&mut is_live[operand], true) {
                    work.push(operand);
                }
            };
            if let Some((block, index)) = param_places[value] {
                let jumps =
                    cfg.predecessors(block).iter().filter_map(|&from| graph.terminator(from));
                jumps.for_each(|jump| mark(graph[jump].args[index as usize]));
            } else if graph[value].op != Op::Jump {
                graph[value].args.iter().copied().for_each(mark);
            }
        }
    }
    is_live
}
