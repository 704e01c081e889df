//! The virtual objects of one path.
//!
//! Invariants:
//! - Each name is listed once, and at most [`MAX_OBJECTS`] are virtual.
//! - An object is materialized at most once on a path. From then on no field holds its name, so
//!   the guest never sees two copies.
//! - A cached description matches the object's current fields.

use crate::build::hooks::Shape;
use crate::build::slots::Slots;
use crate::ir::*;
use smallvec::SmallVec;
use std::rc::Rc;

/// The most virtual objects on a path, and so the most that an exit has to allocate.
pub const MAX_OBJECTS: usize = 24;

/// A virtual object, which has not been allocated, as it is at one point on one path.
#[derive(Clone)]
pub struct Object {
    /// How to allocate it.
    pub shape: Rc<dyn Shape>,
    /// The guest values in its fields. They may be virtual objects too.
    pub fields: Vec<Value>,
    /// The instruction that created it.
    pub(super) site: Site,
}

#[derive(Clone)]
pub(super) enum Status {
    Virtual {
        /// Paths share it until one of them changes it.
        object: Rc<Object>,
        /// Its `object` node, once a frame state has needed one.
        description: Option<Value>,
    },
    /// It was materialized as this value during the current instruction. The entry stays until the
    /// instruction ends, because the host may still hold the name.
    Materialized(Value),
}

#[derive(Clone, Default)]
pub(in crate::build) struct VirtualObjects {
    /// By name, oldest first.
    entries: Vec<(Value, Status)>,
}

impl VirtualObjects {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The names of all objects, virtual or materialized, oldest first.
    pub fn names(&self) -> impl Iterator<Item = Value> {
        self.entries.iter().map(|&(name, _)| name)
    }

    /// Whether the value is one of `names`.
    pub fn knows(&self, value: Value) -> bool {
        self.status(value).is_some()
    }

    pub(super) fn status(&self, name: Value) -> Option<&Status> {
        self.entries.iter().find(|(known, _)| *known == name).map(|(_, status)| status)
    }

    pub(super) fn set_status(&mut self, name: Value, status: Status) {
        match self.entries.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) => *known = status,
            None => self.entries.push((name, status)),
        }
    }

    /// The object with this name, if it is still virtual.
    pub fn get(&self, name: Value) -> Option<&Rc<Object>> {
        match self.status(name)? {
            Status::Virtual { object, .. } => Some(object),
            Status::Materialized(_) => None,
        }
    }

    /// The objects that are still virtual, oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Value, &Rc<Object>)> {
        self.entries.iter().filter_map(|(name, status)| match status {
            Status::Virtual { object, .. } => Some((*name, object)),
            Status::Materialized(_) => None,
        })
    }

    pub fn any_changes_in_first_iteration(&self) -> bool {
        self.iter().any(|(_, object)| object.shape.changes_in_first_iteration())
    }

    /// The real object if `value` names one that has been materialized, or else `value`.
    pub fn resolve(&self, value: Value) -> Value {
        if let Some(&Status::Materialized(real)) = self.status(value) { real } else { value }
    }

    /// The virtual objects among `roots`, and those that their fields lead to.
    pub fn reachable_from(&self, roots: impl Iterator<Item = Value>) -> SmallVec<[Value; 8]> {
        let mut found = SmallVec::new();
        if self.is_empty() {
            return found;
        }
        let mut work: SmallVec<[Value; 16]> = roots.filter(|&root| self.knows(root)).collect();
        while let Some(name) = work.pop() {
            if let Some(object) = self.get(name).filter(|_| !found.contains(&name)) {
                found.push(name);
                work.extend_from_slice(&object.fields);
            }
        }
        found
    }

    /// The object to materialize before another can be added, if there is no room for one.
    pub fn oldest_if_full(&self) -> Option<Value> {
        let (oldest, _) = self.iter().next()?;
        (self.iter().count() >= MAX_OBJECTS).then_some(oldest)
    }

    /// The instruction that created the object, if it is still virtual.
    pub fn site_of(&self, name: Value) -> Option<Site> {
        self.get(name).map(|object| object.site)
    }

    /// Adds a virtual object, or replaces the contents of one.
    pub fn define(&mut self, name: Value, shape: Rc<dyn Shape>, fields: Vec<Value>, site: Site) {
        let object = Rc::new(Object { shape, fields, site });
        self.set_status(name, Status::Virtual { object, description: None });
    }

    /// Records that an object has been allocated as `real`, and puts that in the fields that name
    /// it.
    pub fn mark_materialized(&mut self, name: Value, real: Value) {
        self.set_status(name, Status::Materialized(real));
        for (_, status) in &mut self.entries {
            if let Status::Virtual { object, description } = status
                && object.fields.contains(&name)
            {
                for field in Rc::make_mut(object).fields.iter_mut().filter(|it| **it == name) {
                    *field = real;
                }
                *description = None;
            }
        }
    }

    /// Forgets the objects that no slot leads to. This is safe only between instructions, where the
    /// host holds no value of its own.
    pub fn drop_unreachable(&mut self, slots: &Slots) {
        if !self.is_empty() {
            let live = self.reachable_from(slots.values());
            self.entries.retain(|(name, _)| live.contains(name));
        }
    }

    /// The `object` node of each virtual object, for a frame state. `emit` places the missing ones.
    pub fn describe(&mut self, mut emit: impl FnMut(Node) -> Value) -> Vec<Value> {
        let mut descriptions = Vec::new();
        for (name, status) in &mut self.entries {
            let Status::Virtual { object, description } = status else { continue };
            descriptions.push(*description.get_or_insert_with(|| {
                let token = Imm::Symbol(object.shape.token());
                let mut node = Node::new(Op::Object, Type::State, token, &[*name]);
                node.args.extend_from_slice(&object.fields);
                emit(node)
            }));
        }
        descriptions
    }
}

/// Whether a virtual object escapes by being an operand of `node`. It does not if the node only
/// describes it or looks at its kind.
pub(in crate::build) fn needs_real_object(graph: &Graph, node: &Node, operand: Value) -> bool {
    match node.op {
        Op::State | Op::Object | Op::IsKind | Op::GuardKind => false,
        Op::Narrow => !graph[operand].ty.kinds().is_within(node.imm.kinds()),
        _ => true,
    }
}
