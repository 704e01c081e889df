//! Keeps objects virtual where paths meet.
//!
//! Objects that stand in the same places on every path, with one shape, become one object whose
//! fields are merged. At a forward merge, any others are made on their paths. A loop's header is
//! built before its back edges are known, so there the builder guesses that they will match. If one
//! does not, it names the allocation in [`crate::Error::Escaped`], and the unit is built again.

use super::Builder;
use super::objects::{Fate, Object};
use super::paths::{Edge, Merging};
use crate::ir::*;
use std::rc::Rc;

/// What each of the merging paths has in one place.
pub(super) type Column = Vec<Value>;

/// The virtual objects at a loop's header.
#[derive(Clone, Default)]
pub(super) struct LoopObjects {
    slots: Vec<(usize, Value)>,
    objects: Vec<(Value, Rc<Object>)>,
    /// The object and field behind each of the header's last parameters.
    changing: Vec<(Value, usize)>,
}

/// Why a back edge does not fit its header yet.
enum Misfit {
    MustBeReal(Value),
    Escaped(Site),
}

/// The columns that stay virtual, or values that must be made first, each with its edge.
fn match_objects(edges: &[Edge], with_unheld: bool) -> Result<Vec<Column>, Vec<(usize, Value)>> {
    let places = |pick: &dyn Fn(&Edge) -> Option<Value>| edges.iter().map(pick).collect();
    let slots = edges.iter().map(|edge| edge.path.slots.len()).max().unwrap_or(0);
    let mut work: Vec<Vec<Option<Value>>> = Vec::new();
    if with_unheld {
        // The host may still hold these, though no slot does.
        let names = edges[0].path.objects.iter().map(|&(name, _)| name);
        let shared = names.filter(|&name| edges.iter().all(|it| it.path.fate(name).is_some()));
        work.extend(shared.map(|name| places(&|edge| Some(edge.path.resolve(name)))));
    }
    for index in 0..slots {
        if edges
            .iter()
            .any(|it| it.path.slot(index).value.is_some_and(|v| it.path.fate(v).is_some()))
        {
            work.push(places(&|edge| edge.path.slot(index).value));
        }
    }
    let values = 0..edges[0].values.len();
    work.extend(values.map(|index| places(&|edge| Some(edge.path.resolve(edge.values[index])))));

    let mut columns = Vec::<Column>::new();
    while let Some(place) = work.pop() {
        let found = place.iter().zip(edges).enumerate().filter_map(|(index, (&value, edge))| {
            Some(((index, value?), edge.path.object(value?)?))
        });
        let (names, objects): (Vec<(usize, Value)>, Vec<&Rc<Object>>) = found.unzip();
        let column: Column = names.iter().map(|&(_, name)| name).collect();
        if column.is_empty() || columns.contains(&column) {
            continue;
        }
        let overlaps = |other: &Column| other.iter().zip(&column).any(|(a, b)| a == b);
        if column.len() < edges.len()
            || objects.iter().any(|object| object.shape.token() != objects[0].shape.token())
            || columns.iter().any(overlaps)
        {
            return Err(names);
        }
        let field =
            |index| objects.iter().map(|object| object.fields.get(index).copied()).collect();
        work.extend((0..objects[0].fields.len()).map(field));
        columns.push(column);
    }
    Ok(columns)
}

impl Builder {
    /// Makes the objects that cannot stay virtual past a merge, and returns the others.
    pub(super) fn reconcile_objects(&mut self, edges: &mut [Edge]) -> Vec<Column> {
        if edges.iter().all(|edge| edge.path.objects.is_empty()) {
            return Vec::new();
        }
        let is_one_instruction = edges.iter().all(|edge| edge.depth == self.frames.len());
        loop {
            match match_objects(edges, is_one_instruction) {
                Ok(columns) => return columns,
                Err(_) if self.error.is_some() => return Vec::new(),
                Err(names) => names.into_iter().for_each(|(index, name)| {
                    self.extend_edge(&mut edges[index], |builder| _ = builder.materialize(name))
                }),
            }
        }
    }

    /// A name for each column. It is a new one unless all paths agree.
    pub(super) fn name_columns(
        &mut self,
        columns: Vec<Column>,
        target: Block,
    ) -> Vec<(Column, Value)> {
        let graph = &mut self.unit.graph;
        let name = |column: Column| match column[0] {
            first if column.iter().all(|&name| name == first) => (column, first),
            first => (column, graph.append(target, graph[first].clone())),
        };
        columns.into_iter().map(name).collect()
    }

    pub(super) fn merge_objects(
        &mut self,
        edges: &[Edge],
        merging: &mut Merging,
    ) -> Vec<(Value, Fate)> {
        let mut merged = Vec::new();
        for (column, name) in merging.objects.clone() {
            let fates = edges.iter().zip(&column).filter_map(|(edge, &name)| {
                match edge.path.fate(name)? {
                    Fate::Virtual(object, description) => Some((&**object, *description)),
                    Fate::Made(_) => None,
                }
            });
            let (objects, descriptions): (Vec<&Object>, Vec<_>) = fates.unzip();
            let fields: Vec<Value> = (0..objects[0].fields.len())
                .map(|index| self.merge_column(merging, objects.iter().map(|it| it.fields[index])))
                .collect();
            let is_unchanged = fields == objects[0].fields
                && descriptions.iter().all(|&other| other == descriptions[0]);
            let object = Rc::new(Object { fields, ..objects[0].clone() });
            merged.push((name, Fate::Virtual(object, descriptions[0].filter(|_| is_unchanged))));
        }
        for &(name, _) in &edges[0].path.objects {
            if edges.iter().all(|edge| matches!(edge.path.fate(name), Some(Fate::Made(_)))) {
                let real = self.merge_column(merging, edges.iter().map(|it| it.path.resolve(name)));
                merged.push((name, Fate::Made(real)));
            }
        }
        merged
    }

    /// Makes the objects that should not enter a loop as virtual, and describes the rest.
    pub(super) fn objects_before_loop(&mut self) -> LoopObjects {
        for (name, _) in self.path.objects.clone() {
            let will_escape = |object: &Rc<Object>| {
                self.escaping.contains(&object.site) || !object.shape.may_outlast_loops()
            };
            if self.path.object(name).is_some_and(|it| self.objects_move() || will_escape(it)) {
                self.materialize(name);
            }
        }
        let is_virtual = |&value: &Value| self.path.object(value).is_some();
        let slots = self.path.slots.iter().enumerate();
        let slots = slots.filter_map(|(index, slot)| Some((index, slot.value.filter(is_virtual)?)));
        let objects: Vec<_> =
            self.path.virtual_objects().map(|(name, it)| (name, it.clone())).collect();
        let changing = objects.iter().flat_map(|(name, object)| {
            let may_change = |&field: &usize| {
                !object.shape.is_settled(field) && !is_virtual(&object.fields[field])
            };
            (0..object.fields.len()).filter(may_change).map(|field| (*name, field))
        });
        LoopObjects { slots: slots.collect(), changing: changing.collect(), objects }
    }

    /// Gives the header a parameter for each field that may change.
    pub(super) fn objects_in_loop(&mut self, header: Block, at_header: &mut LoopObjects) {
        for (name, object) in &mut at_header.objects {
            for &(_, field) in at_header.changing.iter().filter(|(owner, _)| owner == name) {
                let ty = Type::Guest(match object.shape.keeps_kinds() {
                    true => self.kinds(object.fields[field]),
                    false => self.any_kind(),
                });
                Rc::make_mut(object).fields[field] = self.unit.graph.add_param(header, ty);
            }
            self.path.set_fate(*name, Fate::Virtual(object.clone(), None));
        }
    }

    /// The arguments for the fields that may change, unless the objects no longer fit the header.
    pub(super) fn objects_at_jump(&mut self, at_header: &LoopObjects) -> Option<Vec<Value>> {
        while self.is_reachable() {
            match self.fit_header(at_header) {
                Ok(args) => return Some(args),
                Err(Misfit::MustBeReal(name)) => _ = self.materialize(name),
                Err(Misfit::Escaped(site)) => {
                    // The walk goes on, so that one more try is enough.
                    self.newly_escaping.push(site);
                    self.block = None;
                }
            }
        }
        None
    }

    fn fit_header(&self, at_header: &LoopObjects) -> Result<Vec<Value>, Misfit> {
        let (graph, path) = (&self.unit.graph, &self.path);
        let expected = |name| at_header.objects.iter().find(|(known, _)| *known == name);
        let mut work: Vec<(Value, Option<Value>)> =
            at_header.slots.iter().map(|&(index, name)| (name, path.slot(index).value)).collect();
        let (mut pairs, mut args) = (Vec::new(), vec![self.argument; at_header.changing.len()]);
        while let Some((role, found)) = work.pop() {
            let Some((_, old)) = expected(role).filter(|_| !pairs.contains(&(role, found))) else {
                continue;
            };
            let is_taken = pairs.iter().any(|&(other, its)| other == role || its == found);
            let new = found.and_then(|name| path.object(name));
            let new = new.filter(|new| !is_taken && new.shape.token() == old.shape.token());
            let new = new.ok_or(Misfit::Escaped(old.site))?;
            pairs.push((role, found));
            for (index, (&before, &now)) in old.fields.iter().zip(&new.fields).enumerate() {
                match at_header.changing.iter().position(|&it| it == (role, index)) {
                    Some(_) if path.object(now).is_some() => return Err(Misfit::MustBeReal(now)),
                    Some(position) => args[position] = now,
                    None if expected(before).is_some() => work.push((before, Some(now))),
                    None if graph.unrefined(before) == graph.unrefined(now) => {}
                    None => return Err(Misfit::Escaped(old.site)),
                }
            }
        }
        Ok(args)
    }
}

impl LoopObjects {
    /// The fields that are the same in every iteration.
    pub fn settled_fields(&self) -> impl Iterator<Item = Value> {
        self.objects.iter().flat_map(|(name, object)| {
            let fields = object.fields.iter().enumerate();
            fields.filter(|&(index, _)| !self.changing.contains(&(*name, index))).map(|(_, &it)| it)
        })
    }

    pub fn is_in_slot(&self, index: usize) -> bool {
        self.slots.iter().any(|&(slot, _)| slot == index)
    }
}
