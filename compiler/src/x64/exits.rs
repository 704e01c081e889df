//! Turns a guard's chain of frame states into an exit table.

use super::deferred_sums::DeferredSums;
use crate::ir::*;
use crate::output::{Exit, Frame, Location, Object, Recipe};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

/// The descriptions of the virtual objects at a guard.
fn objects(graph: &Graph, guard: Value) -> &[Value] {
    graph.state(graph[guard].args[0]).map_or(&[], |state| state.objects)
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
pub(super) fn held_values(
    graph: &Graph,
    deferred: &DeferredSums,
    guard: Value,
) -> SmallVec<[Value; 16]> {
    let slots = graph.state_chain(graph[guard].args[0]).flat_map(|state| state.slots);
    let fields = objects(graph, guard).iter().flat_map(|&object| &graph[object].args);
    let parts = slots
        .chain(fields)
        .flat_map(|&value| &graph[value].args)
        .map(|&part| deferred.terms(graph, part).map_or(part, |(base, _)| base))
        .chain(guilty_tag(&graph[guard]));
    let mut held: SmallVec<[Value; 16]> =
        parts.filter(|&part| constant_location(&graph[part]).is_none()).collect();
    held.sort_unstable();
    held.dedup();
    held
}

/// The parts of a unit's exits so far.
#[derive(Default)]
pub(super) struct Shared {
    frames: FxHashSet<Arc<Frame>>,
    chains: FxHashSet<Arc<[Arc<Frame>]>>,
    objects: FxHashSet<Arc<[Object]>>,
}

fn share<T: Eq + Hash + ?Sized>(
    known: &mut FxHashSet<Arc<T>>,
    part: impl Borrow<T> + Into<Arc<T>>,
) -> Arc<T> {
    known.get(part.borrow()).cloned().unwrap_or_else(|| {
        let part = part.into();
        known.insert(part.clone());
        part
    })
}

/// `locations` says where each of the guard's [`held_values`] is.
pub(super) fn describe(
    graph: &Graph,
    deferred: &DeferredSums,
    guard: Value,
    locations: &[Location],
    shared: &mut Shared,
) -> Exit {
    let held = held_values(graph, deferred, guard);
    let locate = |part: Value| {
        constant_location(&graph[part])
            .unwrap_or_else(|| locations[held.partition_point(|&other| other < part)])
    };
    let recipe = |&value: &Value| {
        let payload = graph[value].args.first().copied();
        match graph[value].imm {
            Imm::Kind(kind) => match payload.and_then(|payload| deferred.terms(graph, payload)) {
                Some((base, addend)) => Recipe::Sum(kind, locate(base), addend),
                None => Recipe::Boxed(kind, payload.map_or(Location::Bits(0), locate)),
            },
            _ if graph[value].op == Op::Virtual => {
                let index = objects(graph, guard).iter().position(|&it| graph[it].args[0] == value);
                Recipe::Object(index.expect("a guard's state describes its objects") as u8)
            }
            _ => {
                let words = &graph[value].args;
                Recipe::Packed([locate(words[0]), locate(words[words.len() - 1])])
            }
        }
    };
    let frames =
        graph.state_chain(graph[guard].args[0]).map(|StateParts { layout, slots, .. }| Frame {
            site: layout.site,
            base: layout.base,
            note: layout.note,
            slots: layout.slots.iter().copied().zip(slots.iter().map(recipe)).collect(),
        });
    let mut frames: Vec<_> = frames.map(|frame| share(&mut shared.frames, frame)).collect();
    frames.reverse();
    let objects = objects(graph, guard).iter().filter_map(|&object| {
        let Node { imm: Imm::Symbol(shape), args, .. } = &graph[object] else { return None };
        let kind = graph[args[0]].ty.kinds().single()?;
        Some(Object { kind, shape: *shape, fields: args[1..].iter().map(recipe).collect() })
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
        frames: share(&mut shared.chains, frames),
        objects: share(&mut shared.objects, objects.collect::<Vec<_>>()),
    }
}
