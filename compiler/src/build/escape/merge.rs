//! Keeps objects virtual where forward edges meet.
//!
//! Objects of one shape that stand in the same places on every edge become one virtual object,
//! whose fields are merged as slots are. Any other object is materialized on its own edge.
//!
//! Invariant: an object on an edge belongs to at most one merged object. Two places that hold the
//! same object on some edge therefore hold the same object after the merge, if it stays virtual.

use super::objects::{Object, Status, VirtualObjects};
use crate::build::emitter::Emitter;
use crate::build::phis::Phis;
use crate::build::slots::Slots;
use crate::ir::*;
use std::rc::Rc;

/// What escape analysis sees of an edge into a merge.
pub(in crate::build) trait Incoming {
    fn slots(&self) -> &Slots;
    fn objects(&self) -> &VirtualObjects;
    /// The values that the host passes to the label.
    fn passed(&self) -> &[Value];
}

/// The name of an object on each edge.
type Column = Vec<Value>;

/// The objects that stay virtual past a merge.
#[derive(Default)]
pub(in crate::build) struct ObjectMerge {
    /// Each column, with the object's name after the merge.
    objects: Vec<(Column, Value)>,
}

impl ObjectMerge {
    /// Matches up the virtual objects of the edges. If some do not match, it returns them, each
    /// with the index of its edge; the caller materializes those and tries again.
    ///
    /// `host_holds_names` says that the host may still use an object that no slot holds.
    pub fn plan(
        edges: &[impl Incoming],
        host_holds_names: bool,
    ) -> Result<ObjectMerge, Vec<(usize, Value)>> {
        let mut merge = ObjectMerge::default();
        if edges.iter().all(|edge| edge.objects().is_empty()) {
            return Ok(merge);
        }
        let mut work = roots(edges, host_holds_names);
        while let Some(place) = work.pop() {
            let found =
                place.iter().zip(edges).enumerate().filter_map(|(index, (&value, edge))| {
                    Some(((index, value?), edge.objects().get(value?)?))
                });
            let (names, objects): (Vec<(usize, Value)>, Vec<&Rc<Object>>) = found.unzip();
            let column: Column = names.iter().map(|&(_, name)| name).collect();
            if column.is_empty() || merge.name_of(column.iter().copied()).is_some() {
                continue;
            }
            if column.len() < edges.len()
                || objects.iter().any(|object| object.shape.token() != objects[0].shape.token())
                || merge.overlaps(&column)
            {
                return Err(names);
            }
            let field =
                |index| objects.iter().map(|object| object.fields.get(index).copied()).collect();
            work.extend((0..objects[0].fields.len()).map(field));
            let name = column[0];
            merge.objects.push((column, name));
        }
        Ok(merge)
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    fn name_of(&self, column: impl Iterator<Item = Value> + Clone) -> Option<Value> {
        let found = self.objects.iter().find(|(known, _)| known.iter().copied().eq(column.clone()));
        found.map(|&(_, name)| name)
    }

    fn overlaps(&self, column: &Column) -> bool {
        self.objects.iter().any(|(other, _)| other.iter().zip(column).any(|(a, b)| a == b))
    }

    /// Gives each object whose name differs between the edges a new `virtual` node in `block`.
    /// Returns whether there was any.
    pub fn rename(&mut self, graph: &mut Graph, block: Block) -> bool {
        let mut has_renamed = false;
        for (column, name) in &mut self.objects {
            if column.iter().any(|other| other != name) {
                *name = graph.append(block, graph[*name].clone());
                has_renamed = true;
            }
        }
        has_renamed
    }

    /// Like [`Phis::merge`], for a column that may hold virtual objects.
    pub fn merge_value(
        &self,
        emitter: &mut Emitter,
        phis: &mut Phis,
        column: impl Iterator<Item = Value> + Clone,
    ) -> Value {
        self.name_of(column.clone()).unwrap_or_else(|| phis.merge(emitter, column))
    }

    /// Merges the objects' fields, and returns the objects of the merged path.
    pub fn finish(
        self,
        emitter: &mut Emitter,
        phis: &mut Phis,
        edges: &[impl Incoming],
    ) -> VirtualObjects {
        let mut merged = VirtualObjects::default();
        for (column, name) in &self.objects {
            let found = edges.iter().zip(column).filter_map(|(edge, &name)| {
                match edge.objects().status(name)? {
                    Status::Virtual { object, description } => Some((&**object, *description)),
                    Status::Materialized(_) => None,
                }
            });
            let (objects, descriptions): (Vec<&Object>, Vec<_>) = found.unzip();
            let first = objects[0];
            let merge_field = |index| {
                self.merge_value(emitter, phis, objects.iter().map(move |it| it.fields[index]))
            };
            let fields: Vec<Value> = (0..first.fields.len()).map(merge_field).collect();
            let is_unchanged = fields == first.fields
                && descriptions.iter().all(|&other| other == descriptions[0]);
            let description = descriptions[0].filter(|_| is_unchanged);
            let object = Rc::new(Object { shape: first.shape.clone(), fields, site: first.site });
            merged.set_status(*name, Status::Virtual { object, description });
        }
        // The host may still use the name of an object that every edge has materialized.
        for name in edges[0].objects().names() {
            let mut statuses = edges.iter().map(|edge| edge.objects().status(name));
            if statuses.all(|status| matches!(status, Some(Status::Materialized(_)))) {
                let column = edges.iter().map(|edge| edge.objects().resolve(name));
                let real = self.merge_value(emitter, phis, column);
                merged.set_status(name, Status::Materialized(real));
            }
        }
        merged
    }
}

/// The places from which virtual objects can be reached, each as what every edge has there.
fn roots<E: Incoming>(edges: &[E], host_holds_names: bool) -> Vec<Vec<Option<Value>>> {
    let place = |pick: &dyn Fn(&E) -> Option<Value>| edges.iter().map(pick).collect();
    let mut places = Vec::new();
    if host_holds_names {
        let names = edges[0].objects().names();
        let shared = names.filter(|&name| edges.iter().all(|edge| edge.objects().knows(name)));
        places.extend(shared.map(|name| place(&|edge| Some(edge.objects().resolve(name)))));
    }
    for index in 0..edges.iter().map(|edge| edge.slots().end()).max().unwrap_or(0) {
        let holds_object =
            |edge: &E| edge.slots().value(index).is_some_and(|it| edge.objects().knows(it));
        if edges.iter().any(holds_object) {
            places.push(place(&|edge| edge.slots().value(index)));
        }
    }
    for index in 0..edges[0].passed().len() {
        places.push(place(&|edge| Some(edge.objects().resolve(edge.passed()[index]))));
    }
    places
}
