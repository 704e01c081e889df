//! Chooses the order in which blocks are emitted.
//!
//! It is the unit's own order, but for three things. The blocks of a loop lie together, so that an
//! iteration need not jump over a way out of it. A block that only one hot block leads to follows
//! that, unless another does. And cold blocks come last.

use super::mir::Program;
use regalloc2::Block;

pub(super) fn order(program: &Program) -> Vec<usize> {
    let count = program.blocks.len();
    // By header: the blocks directly in its loop, and the headers of its inner loops, the last first.
    let mut members = vec![Vec::new(); count];
    let mut pending = Vec::new();
    for (index, block) in program.blocks.iter().enumerate().rev() {
        let list = block.enclosing_loop.map_or(&mut pending, |header| &mut members[header.index()]);
        list.push(index);
    }
    let mut order = Vec::with_capacity(count);
    while let Some(index) = pending.pop() {
        order.push(index);
        pending.append(&mut members[index]);
    }
    order.sort_by_key(|&index| index > 0 && program.blocks[index].cold);
    pull_up_sole_successors(program, &order)
}

fn pull_up_sole_successors(program: &Program, order: &[usize]) -> Vec<usize> {
    let only_hot = |blocks: &[Block]| {
        let mut hot = blocks.iter().map(|it| it.index()).filter(|&it| !program.blocks[it].cold);
        hot.next().filter(|_| hot.next().is_none())
    };
    let (mut is_placed, mut placed) = (vec![false; order.len()], Vec::with_capacity(order.len()));
    for &first in order {
        let mut next = Some(first);
        while let Some(index) = next.filter(|&index| !is_placed[index]) {
            is_placed[index] = true;
            placed.push(index);
            next = only_hot(&program.blocks[index].successors)
                .filter(|&next| only_hot(&program.blocks[next].predecessors) == Some(index));
        }
    }
    placed
}
