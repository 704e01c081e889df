//! Keeps objects virtual around a loop.
//!
//! A loop's header is built before its back edges are known. So the builder guesses that each back
//! edge will have virtual objects of the same shapes in the same places, and gives the header a
//! parameter for each field that may change. A back edge on which that does not hold names the
//! allocation site, and the unit is built again; see `sites`.
//!
//! Invariant: a field without a parameter has the same value in every iteration, or holds the
//! virtual object that plays the same role.

use super::objects::{Object, Status, VirtualObjects};
use crate::build::emitter::Emitter;
use crate::build::slots::Slots;
use crate::ir::*;
use std::rc::Rc;

/// The virtual objects at a loop's header.
pub(in crate::build) struct LoopObjects {
    /// The index of each slot that holds one, and its name.
    slots: Vec<(usize, Value)>,
    objects: Vec<(Value, Rc<Object>)>,
    /// The object and the field behind each of the parameters, in order.
    varying: Vec<(Value, usize)>,
}

/// Why an edge cannot jump to the header as it is.
pub(in crate::build) enum Mismatch {
    /// This virtual object is in a field that has a parameter, so it must be materialized first.
    MustMaterialize(Value),
    /// The guess was wrong for the objects from this site.
    Escaped(Site),
}

impl LoopObjects {
    /// Takes every object that is still virtual at the loop's entry.
    pub fn new(slots: &Slots, objects: &VirtualObjects) -> LoopObjects {
        let is_virtual = |value: Value| objects.get(value).is_some();
        let varying = objects.iter().flat_map(|(name, object)| {
            let may_vary = move |&field: &usize| {
                !object.shape.is_settled(field) && !is_virtual(object.fields[field])
            };
            (0..object.fields.len()).filter(may_vary).map(move |field| (name, field))
        });
        LoopObjects {
            slots: slots.iter().filter(|&(_, value)| is_virtual(value)).collect(),
            objects: objects.iter().map(|(name, object)| (name, object.clone())).collect(),
            varying: varying.collect(),
        }
    }

    pub fn is_in_slot(&self, index: usize) -> bool {
        self.slots.iter().any(|&(slot, _)| slot == index)
    }

    /// The values of the fields that are the same in every iteration.
    pub fn invariant_fields(&self) -> impl Iterator<Item = Value> {
        self.objects.iter().flat_map(|(name, object)| {
            let fields = object.fields.iter().enumerate();
            fields.filter(|&(index, _)| !self.varying.contains(&(*name, index))).map(|(_, &it)| it)
        })
    }

    /// Gives `header` a parameter for each varying field, and puts it in the path's objects.
    pub fn add_params(&mut self, emitter: &mut Emitter, header: Block, path: &mut VirtualObjects) {
        for (name, object) in &mut self.objects {
            for &(_, field) in self.varying.iter().filter(|(owner, _)| owner == name) {
                let kinds = match object.shape.keeps_kinds() {
                    true => emitter.kinds(object.fields[field]),
                    false => emitter.model().all(),
                };
                let param = emitter.graph_mut().add_param(header, Type::Guest(kinds));
                Rc::make_mut(object).fields[field] = param;
            }
            path.set_status(*name, Status::Virtual { object: object.clone(), description: None });
        }
    }

    /// The arguments for those parameters, on an edge with these slots and objects.
    ///
    /// Starting from the slots, it pairs each of the header's objects, its *role*, with the object
    /// that the edge has in the same place. The pairing must be one to one.
    pub fn arguments(
        &self,
        emitter: &Emitter,
        slots: &Slots,
        objects: &VirtualObjects,
    ) -> Result<Vec<Value>, Mismatch> {
        let graph = emitter.graph();
        let at_header = |role| self.objects.iter().find(|(name, _)| *name == role);
        let mut work: Vec<(Value, Option<Value>)> =
            self.slots.iter().map(|&(index, role)| (role, slots.value(index))).collect();
        // The unit's argument is only a placeholder.
        let (mut pairs, mut args) = (Vec::new(), vec![emitter.argument(); self.varying.len()]);
        while let Some((role, found)) = work.pop() {
            let Some((_, old)) = at_header(role).filter(|_| !pairs.contains(&(role, found))) else {
                continue;
            };
            let is_taken = pairs.iter().any(|&(other, its)| other == role || its == found);
            let new = found.and_then(|name| objects.get(name));
            let new = new.filter(|new| !is_taken && new.shape.token() == old.shape.token());
            let new = new.ok_or(Mismatch::Escaped(old.site))?;
            pairs.push((role, found));
            for (index, (&before, &now)) in old.fields.iter().zip(&new.fields).enumerate() {
                match self.varying.iter().position(|&it| it == (role, index)) {
                    Some(_) if objects.get(now).is_some() => {
                        return Err(Mismatch::MustMaterialize(now));
                    }
                    Some(position) => args[position] = now,
                    None if at_header(before).is_some() => work.push((before, Some(now))),
                    None if graph.unrefined(before) == graph.unrefined(now) => {}
                    None => return Err(Mismatch::Escaped(old.site)),
                }
            }
        }
        Ok(args)
    }
}
