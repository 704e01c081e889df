//! Makes the table from which an exit rebuilds the guest's frames.
//!
//! A guard should cost its test and nothing more, so no value is boxed or moved for its sake. The
//! machine values under its frame states are operands that the allocator may keep anywhere, and the
//! table records where they are and how each guest value is made from them.
//!
//! Invariant: a guard's operands are the registers of its [`live_values`], so each location that
//! its states need comes back from the allocator.

use super::abi::Location;
use super::deferred::Deferred;
use super::exit_table::*;
use super::span::Span;
use crate::ir::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, Hash};

/// The descriptions of the virtual objects at a guard.
fn objects(graph: &Graph, guard: Value) -> &[Value] {
    graph.state(graph[guard].args[0]).map_or(&[], |state| state.objects)
}

/// The tag that a lowered kind guard tests, or its address and its offset from that. The exit reports
/// it, so that the profile can learn the kind.
fn tested_tag(graph: &Graph, deferred: &Deferred, guard: &Node) -> Option<(Value, Option<i32>)> {
    let tag = (guard.op == Op::GuardTag).then(|| guard.args[2])?;
    let place = deferred.place_of_tag(graph, tag);
    Some(place.map_or((tag, None), |(base, offset)| (base, Some(offset))))
}

fn constant_location(node: &Node) -> Option<Location> {
    match node.imm {
        Imm::Int(number) => Some(Location::Bits(number as u64)),
        Imm::Float(bits) => Some(Location::Bits(bits)),
        Imm::Symbol(symbol) => Some(Location::Symbol(symbol)),
        _ => None,
    }
}

/// Sets `live` to the machine values that an exit reads when the guard fails, in ascending order and
/// each once.
pub(super) fn live_values(graph: &Graph, deferred: &Deferred, guard: Value, live: &mut Vec<Value>) {
    live.clear();
    let mut add_parts = |guest_values: &[Value]| {
        for &value in guest_values {
            let parts = graph[value].args.iter();
            live.extend(
                parts.map(|&part| deferred.terms(graph, part).map_or(part, |(base, _)| base)),
            );
        }
    };
    graph.state_chain(graph[guard].args[0]).for_each(|state| add_parts(state.slots));
    objects(graph, guard).iter().for_each(|&object| add_parts(&graph[object].args));
    live.extend(tested_tag(graph, deferred, &graph[guard]).map(|(value, _)| value));
    live.retain(|&part| constant_location(&graph[part]).is_none());
    live.sort_unstable();
    live.dedup();
}

pub(super) struct TableBuilder<'a> {
    graph: &'a Graph,
    deferred: &'a Deferred,
    table: ExitTable,
    recipe_ids: FxHashMap<Recipe, RecipeId>,
    value_lists: Lists,
    frame_lists: Lists,
    object_lists: Lists,
}

/// The guard that is being added.
#[derive(Clone, Copy)]
struct Guard<'a> {
    objects: &'a [Value],
    /// Where each of its [`live_values`] is.
    location_of: &'a dyn Fn(Value) -> Location,
}

/// The lists that are in one array of the table, by their hash. Most guards find their values in the same places
/// as some other guard does.
#[derive(Default)]
struct Lists(FxHashMap<u64, Span>);

impl Lists {
    /// Returns the part of `items` from `start` on. If an earlier list is equal, it is returned and that part is dropped.
    fn share<T: PartialEq + Hash>(&mut self, items: &mut Vec<T>, start: usize) -> Span {
        let (new, hash) = (Span::since(start, items), FxBuildHasher.hash_one(&items[start..]));
        let known = *self.0.entry(hash).or_insert(new);
        if known == new || items[known.range()] != items[start..] {
            return new;
        }
        items.truncate(start);
        known
    }
}

impl<'a> TableBuilder<'a> {
    pub fn new(graph: &'a Graph, deferred: &'a Deferred) -> TableBuilder<'a> {
        let (table, recipe_ids, value_lists, frame_lists, object_lists) = Default::default();
        TableBuilder { graph, deferred, table, recipe_ids, value_lists, frame_lists, object_lists }
    }

    /// Adds the exit of a guard. `location_of` says where each of its [`live_values`] is.
    pub fn add(&mut self, value: Value, location_of: &dyn Fn(Value) -> Location) {
        let (node, guard) =
            (&self.graph[value], Guard { objects: objects(self.graph, value), location_of });
        let Imm::Exit(reason, expected) = node.imm else {
            unreachable!("the op table gives guards an exit")
        };
        let (frames, objects) = (self.add_frames(guard, node.args[0]), self.add_objects(guard));
        let test = tested_tag(self.graph, self.deferred, node).map(|(value, offset)| TagTest {
            passing: expected,
            location: self.locate(guard, value),
            offset,
        });
        let guilty = test.map(|test| self.table.tag_tests.push(test)).into();
        let (blame, is_pause) = (node.site, node.op == Op::Pause);
        self.table.exits.push(ExitRecord { reason, blame, is_pause, guilty, frames, objects });
    }

    pub fn finish(mut self) -> ExitTable {
        let ExitTable { exits, tag_tests, frames, objects, values, recipes } = &mut self.table;
        exits.shrink_to_fit();
        tag_tests.shrink_to_fit();
        frames.shrink_to_fit();
        objects.shrink_to_fit();
        values.shrink_to_fit();
        recipes.shrink_to_fit();
        self.table
    }

    fn add_frames(&mut self, guard: Guard, innermost: Value) -> Span {
        let (graph, start, mut next) = (self.graph, self.table.frames.len(), Some(innermost));
        while let Some(state) = next
            && let Some(StateParts { layout, slots, caller, .. }) = graph.state(state)
        {
            let slots = self.add_values(guard, layout.slots.iter().copied(), slots);
            let FrameLayout { site, base, note, .. } = *layout;
            self.table.frames.push(FrameRecord { site, base, note, slots });
            next = caller;
        }
        self.table.frames[start..].reverse();
        self.frame_lists.share(&mut self.table.frames, start)
    }

    fn add_objects(&mut self, guard: Guard) -> Span {
        let (graph, start) = (self.graph, self.table.objects.len());
        for &object in guard.objects {
            let Node { imm, args, .. } = &graph[object];
            let (&Imm::Symbol(shape), Some(kind)) = (imm, graph[args[0]].ty.kinds().single())
            else {
                unreachable!("the verifier gives an object a shape and one kind")
            };
            let fields = self.add_values(guard, (0..).map(Slot), &args[1..]);
            self.table.objects.push(ObjectRecord { kind, shape, fields });
        }
        self.object_lists.share(&mut self.table.objects, start)
    }

    /// Lists the slots of a state or the fields of an object.
    fn add_values(
        &mut self,
        guard: Guard,
        slots: impl Iterator<Item = Slot>,
        values: &[Value],
    ) -> Span {
        let start = self.table.values.len();
        for (slot, &value) in slots.zip(values) {
            let recipe = self.recipe(guard, value);
            let id =
                *self.recipe_ids.entry(recipe).or_insert_with(|| self.table.recipes.push(recipe));
            self.table.values.push((slot, id));
        }
        self.value_lists.share(&mut self.table.values, start)
    }

    fn locate(&self, guard: Guard, part: Value) -> Location {
        constant_location(&self.graph[part]).unwrap_or_else(|| (guard.location_of)(part))
    }

    fn recipe(&self, guard: Guard, value: Value) -> Recipe {
        let (graph, locate) = (self.graph, |part| self.locate(guard, part));
        let Node { op, imm, args, .. } = &graph[value];
        match (*imm, args.first()) {
            (Imm::Kind(kind), None) => Recipe::Boxed(kind, Location::Bits(0)),
            (Imm::Kind(kind), Some(&payload)) => match self.deferred.terms(graph, payload) {
                Some((base, addend)) => Recipe::Sum(kind, locate(base), addend),
                None => Recipe::Boxed(kind, locate(payload)),
            },
            _ if *op == Op::Virtual => {
                let index = guard.objects.iter().position(|&it| graph[it].args[0] == value);
                Recipe::Object(index.expect("a guard's state describes its objects") as u8)
            }
            _ => Recipe::Packed([locate(args[0]), locate(args[args.len() - 1])]),
        }
    }
}
