//! Turns a guard's chain of frame states into an exit table.

use crate::ir::*;
use crate::output::{Exit, Frame, Location, Recipe};
use smallvec::SmallVec;

/// The states of a guard, outermost first, each with its layout.
fn states(graph: &Graph, guard: Value) -> impl Iterator<Item = (&Node, &FrameLayout)> {
    let mut chain = SmallVec::<[_; 4]>::new();
    let mut next = Some(graph[guard].args[0]);
    while let Some(node @ Node { imm: Imm::Frame(frame), .. }) = next.map(|state| &graph[state]) {
        chain.push((node, &graph.frames[*frame]));
        next = node.args.get(graph.frames[*frame].slots.len()).copied();
    }
    chain.into_iter().rev()
}

fn guilty_tag(guard: &Node) -> Option<Value> {
    (guard.op == Op::GuardTag).then(|| guard.args[2])
}

fn constant_location(node: &Node) -> Option<Location> {
    match node.imm {
        Imm::Int(number) => Some(Location::Bits(number as u64)),
        Imm::Float(bits) => Some(Location::Bits(bits)),
        Imm::Symbol(symbol) => Some(Location::Symbol(symbol)),
        _ => None,
    }
}

/// The machine values that must be somewhere when the guard fails, each once.
pub(super) fn held_values(graph: &Graph, guard: Value) -> SmallVec<[Value; 16]> {
    let slots = states(graph, guard).flat_map(|(state, layout)| &state.args[..layout.slots.len()]);
    let parts = slots.flat_map(|&slot| &graph[slot].args).copied().chain(guilty_tag(&graph[guard]));
    let mut held: SmallVec<[Value; 16]> =
        parts.filter(|&part| constant_location(&graph[part]).is_none()).collect();
    held.sort_unstable();
    held.dedup();
    held
}

/// `locations` says where each of the guard's [`held_values`] is.
pub(super) fn describe(graph: &Graph, guard: Value, locations: &[Location]) -> Exit {
    let held = held_values(graph, guard);
    let locate = |part: Value| {
        constant_location(&graph[part])
            .unwrap_or_else(|| locations[held.partition_point(|&other| other < part)])
    };
    let recipe = |&value: &Value| {
        let mut parts = graph[value].args.iter().map(|&part| locate(part));
        match graph[value].imm {
            Imm::Kind(kind) => Recipe::Boxed(kind, parts.next().unwrap_or(Location::Bits(0))),
            _ => Recipe::Packed(parts.collect()),
        }
    };
    let frames = states(graph, guard).map(|(state, layout)| Frame {
        site: layout.site,
        base: layout.base,
        note: layout.note,
        slots: layout.slots.iter().copied().zip(state.args.iter().map(recipe)).collect(),
    });
    let node = &graph[guard];
    let Imm::Exit(reason, expected) = node.imm else {
        unreachable!("the op table gives guards an exit")
    };
    let guilty = guilty_tag(node).map(|tag| (expected, locate(tag)));
    Exit {
        reason,
        blame: node.site,
        is_pause: node.op == Op::Pause,
        guilty,
        frames: frames.collect(),
    }
}
