//! Bounds the exit tables. Guards share states, so a short unit could ask for huge tables.

use crate::Error;
use crate::ir::*;

/// The most frames and slots in one exit. A slot takes up to two of the 65,535 operands that
/// regalloc2 allows an instruction.
const MAX_IN_ONE_EXIT: usize = 30_000;
const MAX_IN_ALL_EXITS: usize = 50_000_000;

pub(super) fn check(graph: &Graph) -> Result<(), Error> {
    let (mut sizes, mut total) = (graph.value_table::<usize>(), 0);
    for value in graph.placed() {
        let Node { op, args, .. } = &graph[value];
        if matches!(op, Op::State | Op::Object) {
            sizes[value] = 1 + args.iter().map(|&arg| sizes[arg].max(1)).sum::<usize>();
        } else if op.is(Traits::GUARD) {
            ensure!(
                sizes[args[0]] <= MAX_IN_ONE_EXIT,
                "{value} exits with more than {MAX_IN_ONE_EXIT} frames and slots"
            );
            total += sizes[args[0]];
        }
    }
    ensure!(
        total <= MAX_IN_ALL_EXITS,
        "the exits have more than {MAX_IN_ALL_EXITS} frames and slots in all"
    );
    Ok(())
}
