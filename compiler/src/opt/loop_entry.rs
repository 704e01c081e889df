//! What a pass needs to put guards before a loop: the block to put them in, and their frame state.
//!
//! That state is a copy of the one of the header's first guard, as it is on entry. So such a guard
//! can fail earlier than it would have, but only at a point where the interpreter can take over.

use super::copier::Copier;
use crate::ir::*;

/// How many nodes may be copied to make the state at the loop's start.
const MAX_STATE_NODES: usize = 32;

/// The block that enters the loop, if there is only one.
pub(super) fn preheader(cfg: &Cfg, header: Block) -> Option<Block> {
    let mut entries = cfg.predecessors(header).iter().filter(|&&it| !cfg.is_back_edge(it, header));
    entries.next().copied().filter(|_| entries.next().is_none())
}

/// The position of the header's first guard, provided that no node before it has an effect.
pub(super) fn nodes_before_first_guard(graph: &Graph, header: Block) -> Option<usize> {
    let nodes = &graph.blocks[header].nodes;
    let count = nodes.iter().take(MAX_STATE_NODES).position(|&it| !graph[it].is_removable())?;
    graph[nodes[count]].op.is(Traits::GUARD).then_some(count)
}

/// Appends the state to the preheader, and returns it. `opening` is the position of the first guard.
pub(super) fn state_on_entry(
    graph: &mut Graph,
    copier: &mut Copier,
    header: Block,
    preheader: Block,
    opening: usize,
) -> Value {
    for index in 0..opening {
        copier.append(graph, preheader, graph.blocks[header].nodes[index]);
    }
    copier.copy_of(graph[graph.blocks[header].nodes[opening]].args[0])
}
