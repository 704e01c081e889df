//! Ranks the nodes of a control-flow graph so that only the back edges of loops go down.
//!
//! CPython puts handlers after all other code, and from there they jump back into it. Ranked
//! by address, each such jump would look like a loop.

use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub type Nodes = SmallVec<[usize; 3]>;

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    Open,
    Done,
}

/// The nodes that `entry` reaches, in order. Where there is a choice, one that is not `usual` comes
/// first, which keeps a handler inside its loop. Then the lowest does.
pub fn rank(usual: &[bool], entry: usize, successors: impl Fn(usize) -> Nodes) -> Vec<usize> {
    let count = usual.len();
    let forward = forward_edges(count, entry, successors);
    let mut waiting = vec![0u32; count];
    forward.iter().flatten().for_each(|&node| waiting[node] += 1);
    let (mut ranked, mut ready) = (Vec::new(), BinaryHeap::from([Reverse((true, entry))]));
    while let Some(Reverse((_, node))) = ready.pop() {
        ranked.push(node);
        for &next in &forward[node] {
            waiting[next] -= 1;
            if waiting[next] == 0 {
                ready.push(Reverse((usual[next], next)));
            }
        }
    }
    ranked
}

fn forward_edges(count: usize, entry: usize, successors: impl Fn(usize) -> Nodes) -> Vec<Nodes> {
    let (mut visits, mut forward) = (vec![Visit::NotYet; count], vec![Nodes::new(); count]);
    let mut path = vec![(entry, successors(entry).into_iter())];
    visits[entry] = Visit::Open;
    while let Some((node, rest)) = path.last_mut() {
        let Some(next) = rest.next() else {
            visits[*node] = Visit::Done;
            path.pop();
            continue;
        };
        if visits[next] != Visit::Open {
            forward[*node].push(next);
        }
        if visits[next] == Visit::NotYet {
            visits[next] = Visit::Open;
            path.push((next, successors(next).into_iter()));
        }
    }
    forward
}
