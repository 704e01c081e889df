//! Makes the table from which an exit rebuilds the guest's frames.
//!
//! A guard should cost its test and nothing more, so no value is boxed or moved for its sake. The
//! machine values under its frame states are operands that the allocator may keep anywhere, and the
//! table records where they are and how each guest value is made from them.
//!
//! Invariant: selection and [`describe`] both get the guard's operands from [`live_values`], so the
//! allocator's locations come back in the order that `describe` expects.

use super::deferred_sums::DeferredSums;
use super::output::{Exit, Frame, Location, Object, Recipe};
use crate::ir::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

/// The descriptions of the virtual objects at a guard.
fn objects(graph: &Graph, guard: Value) -> &[Value] {
    graph.state(graph[guard].args[0]).map_or(&[], |state| state.objects)
}

/// The tag that a lowered kind guard tests. Its exit reports it, so that the profile can learn the
/// kind.
fn tested_tag(guard: &Node) -> Option<Value> {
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

/// The machine values that an exit reads when the guard fails, in ascending order and each once.
pub(super) fn live_values(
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
        .chain(tested_tag(&graph[guard]));
    let mut live: SmallVec<[Value; 16]> =
        parts.filter(|&part| constant_location(&graph[part]).is_none()).collect();
    live.sort_unstable();
    live.dedup();
    live
}

/// The parts of a unit's exits so far. Neighbouring guards mostly have equal ones, and share them.
#[derive(Default)]
pub(super) struct Interner {
    frames: FxHashSet<Arc<Frame>>,
    chains: FxHashSet<Arc<[Arc<Frame>]>>,
    objects: FxHashSet<Arc<[Object]>>,
}

fn intern<T: Eq + Hash + ?Sized>(
    known: &mut FxHashSet<Arc<T>>,
    part: impl Borrow<T> + Into<Arc<T>>,
) -> Arc<T> {
    known.get(part.borrow()).cloned().unwrap_or_else(|| {
        let part = part.into();
        known.insert(part.clone());
        part
    })
}

/// `locations` says where each of the guard's [`live_values`] is.
pub(super) fn describe(
    graph: &Graph,
    deferred: &DeferredSums,
    guard: Value,
    locations: &[Location],
    interner: &mut Interner,
) -> Exit {
    let live = live_values(graph, deferred, guard);
    let locate = |part: Value| {
        constant_location(&graph[part])
            .unwrap_or_else(|| locations[live.partition_point(|&other| other < part)])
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
    let mut frames: Vec<_> = frames.map(|frame| intern(&mut interner.frames, frame)).collect();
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
    let guilty = tested_tag(node).map(|tag| (expected, locate(tag)));
    Exit {
        reason,
        blame: node.site,
        is_pause: node.op == Op::Pause,
        guilty,
        frames: intern(&mut interner.chains, frames),
        objects: intern(&mut interner.objects, objects.collect::<Vec<_>>()),
    }
}
