//! Guesses the ranges of a loop's induction variables from their first values and their steps.
//!
//! A variable that counts up is guessed never to fall below its start, and one that counts down by
//! one never to pass zero. `infer_ranges` checks such a guess at the back edges, where the loop's
//! own test has narrowed the value. A countdown also bounds the number of iterations, and so the
//! range of every other variable with a constant step, as in a numeric `for` loop with a
//! precomputed count.

use super::interval::Interval;
use crate::ir::*;

#[derive(Clone, Copy)]
pub(super) enum Guess {
    /// Holds if each back edge stays within it.
    Bounded(Interval),
    /// Holds if the other guesses do, since one of them limits the number of iterations.
    Counted(Interval),
}

/// The constant that each back edge adds to a parameter.
pub(super) fn step(graph: &Graph, cfg: &Cfg, header: Block, index: usize) -> Option<i128> {
    let param = graph.blocks[header].params[index];
    let mut steps = cfg.latches(header).map(|latch| {
        let next = &graph[graph[graph.terminator(latch)?].args[index]];
        let sign = match next.op {
            Op::Iadd => 1,
            Op::Isub => -1,
            _ => return None,
        };
        graph.as_int(next.args[1]).filter(|_| next.args[0] == param).map(|it| sign * i128::from(it))
    });
    let first = steps.next()?;
    first.filter(|_| steps.all(|other| other == first))
}

/// A guess for each of the header's parameters. `first` gives the range of a parameter on entry,
/// unless a guess about it has proved wrong.
pub(super) fn guess(
    graph: &Graph,
    cfg: &Cfg,
    header: Block,
    first: impl Fn(Value) -> Option<Interval>,
) -> Vec<Option<Guess>> {
    let params = graph.blocks[header].params.iter().enumerate();
    let variables = params.map(|(index, &it)| Some((first(it)?, step(graph, cfg, header, index))));
    let variables: Vec<_> = variables.collect();
    let counts_down = |(first, step): (Interval, _)| first.low >= 0 && step == Some(-1);
    let countdowns = variables.iter().flatten().filter(|&&variable| counts_down(variable));
    let most_repeats = countdowns.map(|(first, _)| first.high).min();

    let guess = |(first, step): (Interval, Option<i128>)| {
        let counted =
            step.zip(most_repeats).map(|(step, most)| first.union(first.plus(step * most)));
        Some(match (step, counted) {
            _ if counts_down((first, step)) => Guess::Bounded(Interval::new(0, first.high)),
            (_, Some(counted)) if counted.is_within(Interval::ANY) => Guess::Counted(counted),
            (Some(1..), _) => Guess::Bounded(Interval { low: first.low, ..Interval::ANY }),
            _ if first.low >= 0 => Guess::Bounded(Interval { low: 0, ..Interval::ANY }),
            _ => return None,
        })
    };
    variables.into_iter().map(|variable| guess(variable?)).collect()
}
