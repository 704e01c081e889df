//! Escape analysis. A new object is *virtual*: the builder tracks its fields, and allocates it only
//! on a path where something needs its address. An exit has the host make those that are left.
//!
//! A virtual object is named by a `virtual` node. Slots and fields that hold the name get the real
//! object once it is made, so on each path there is only ever one.

use super::Builder;
use super::paths::{Path, Resume};
use crate::ir::*;
use crate::skipped::ESCAPE_ANALYSIS;
use smallvec::SmallVec;
use std::any::Any;
use std::rc::Rc;

/// The most virtual objects on a path, and so in an exit.
pub const MAX_OBJECTS: usize = 24;

/// A host's description of an object, apart from the values of its fields.
///
/// The object is made wherever it turns out to be needed, where the code cannot exit. So neither
/// step may fail, collect or branch; a [`super::HostOp`] can hold the branches.
pub trait Shape: Any {
    /// The kind of the guest value.
    fn kind(&self) -> Kind;

    /// Names the shape to the host at an exit. Shapes with one token are the same.
    fn token(&self) -> Symbol;

    /// Whether a field is better kept as it is across a loop than left free to change.
    fn is_settled(&self, _field: usize) -> bool {
        false
    }

    /// Whether such an object has a fair chance to stay virtual through a loop. A wrong guess
    /// costs a second translation.
    fn may_outlast_loops(&self) -> bool {
        false
    }

    /// Whether each field only ever has one kind.
    fn keeps_kinds(&self) -> bool {
        false
    }

    /// Emits the allocation, and returns the address. Where references are counted, it comes with a
    /// count. Objects in `fields` may still be virtual.
    fn allocate(&self, builder: &mut Builder, fields: &[Value]) -> Value;

    /// Emits the first stores. Objects in `fields` are allocated by now, but may not be filled.
    fn fill(&self, builder: &mut Builder, address: Value, fields: &[Value]);
}

/// An object that has not been allocated, as one path knows it.
#[derive(Clone)]
pub struct Object {
    /// How it would be made.
    pub shape: Rc<dyn Shape>,
    /// Guest values, which may be virtual too.
    pub fields: Vec<Value>,
    pub(super) site: Site,
}

/// What one path knows of an object that was virtual at the start of the current instruction.
#[derive(Clone)]
pub(super) enum Fate {
    /// With the `object` node that describes it, once a frame state has needed one.
    Virtual(Rc<Object>, Option<Value>),
    Made(Value),
}

impl Path {
    pub fn fate(&self, name: Value) -> Option<&Fate> {
        self.objects.iter().find(|(known, _)| *known == name).map(|(_, fate)| fate)
    }

    pub fn set_fate(&mut self, name: Value, fate: Fate) {
        match self.objects.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) => *known = fate,
            None => self.objects.push((name, fate)),
        }
    }

    pub fn object(&self, name: Value) -> Option<&Rc<Object>> {
        if let Fate::Virtual(object, _) = self.fate(name)? { Some(object) } else { None }
    }

    /// The real object, for the name of one that has been made.
    pub fn resolve(&self, value: Value) -> Value {
        if let Some(&Fate::Made(real)) = self.fate(value) { real } else { value }
    }

    pub fn virtual_objects(&self) -> impl Iterator<Item = (Value, &Rc<Object>)> {
        self.objects.iter().filter_map(|(name, _)| Some((*name, self.object(*name)?)))
    }

    /// The virtual objects among `roots`, and those that they lead to.
    pub fn reach(&self, roots: impl Iterator<Item = Value>) -> SmallVec<[Value; 8]> {
        let mut found = SmallVec::new();
        let mut work: SmallVec<[Value; 16]> = roots.collect();
        while let Some(name) = work.pop() {
            if let Some(object) = self.object(name).filter(|_| !found.contains(&name)) {
                found.push(name);
                work.extend_from_slice(&object.fields);
            }
        }
        found
    }

    /// Between instructions, the host holds no value of its own.
    pub fn drop_unreachable_objects(&mut self) {
        if !self.objects.is_empty() {
            let live = self.reach(self.slots.iter().filter_map(|slot| slot.value));
            self.objects.retain(|(name, _)| live.contains(name));
        }
    }
}

impl Builder {
    /// Returns a guest value that any operation accepts, and that is allocated once one needs it.
    pub fn new_object(&mut self, shape: Rc<dyn Shape>, fields: &[Value]) -> Value {
        self.first_object.get_or_insert(self.site);
        let oldest = self.path.virtual_objects().next().map(|(name, _)| name);
        if self.path.virtual_objects().count() >= MAX_OBJECTS {
            oldest.map(|oldest| self.materialize(oldest));
        }
        let name =
            self.push(Node::new(Op::Virtual, Type::Guest(shape.kind().into()), Imm::None, &[]));
        self.define_object(name, shape, fields, self.site);
        if self.options.skipped.contains(ESCAPE_ANALYSIS) { self.materialize(name) } else { name }
    }

    #[doc(hidden)]
    pub fn first_virtual_object(&self) -> Option<Site> {
        self.first_object
    }

    fn define_object(&mut self, name: Value, shape: Rc<dyn Shape>, fields: &[Value], site: Site) {
        let fields =
            fields.iter().map(|&field| self.coerce("new_object", field, Operand::Guest)).collect();
        self.path.set_fate(name, Fate::Virtual(Rc::new(Object { shape, fields, site }), None));
    }

    /// What the value holds, if it is virtual on the current path.
    pub fn virtual_object(&self, value: Value) -> Option<Rc<Object>> {
        self.path.object(value).filter(|_| self.is_reachable()).cloned()
    }

    /// The shape of a virtual object, or the one that a real object was made with.
    pub fn known_shape(&self, value: Value) -> Option<Rc<dyn Shape>> {
        let made = || self.first_shapes.get(&self.path.resolve(value));
        self.path.object(value).map(|object| &object.shape).or_else(made).cloned()
    }

    /// Changes a virtual object. For a guard that follows, this counts as setting a slot.
    pub fn update_object(&mut self, value: Value, shape: Rc<dyn Shape>, fields: &[Value]) {
        match self.path.object(value).map(|object| object.site) {
            _ if !self.is_reachable() => {}
            Some(site) => {
                self.define_object(value, shape, fields, site);
                self.note_slot_change();
            }
            None => {
                self.misuse("update_object", "an object is changed as virtual after it was made")
            }
        }
    }

    /// Returns the real object, which is made here if it is virtual. Any other value stays.
    pub fn materialize(&mut self, value: Value) -> Value {
        if self.unit.graph[value].op != Op::Virtual || !self.is_reachable() {
            return value;
        }
        if self.path.fate(value).is_none() {
            self.misuse(
                "materialize",
                "a virtual object is used after an instruction at which no slot held it",
            );
        }
        let mut unfilled = SmallVec::<[_; 4]>::new();
        for name in self.path.reach([value].into_iter()) {
            let Some(object) = self.path.object(name).cloned() else { continue };
            let address = object.shape.allocate(self, &object.fields);
            let real = self.boxed(object.shape.kind(), address);
            self.first_shapes.insert(real, object.shape.clone());
            self.replace_name(name, real);
            self.own(real);
            unfilled.push((object, address));
        }
        for (object, address) in unfilled {
            let fields: Vec<_> = object.fields.iter().map(|&it| self.path.resolve(it)).collect();
            object.shape.fill(self, address, &fields);
        }
        self.path.resolve(value)
    }

    fn replace_name(&mut self, name: Value, real: Value) {
        self.path.set_fate(name, Fate::Made(real));
        self.refine(name, real);
        for (_, fate) in &mut self.path.objects {
            if let Fate::Virtual(object, description) = fate
                && object.fields.contains(&name)
            {
                let fields = Rc::make_mut(object).fields.iter_mut();
                fields.filter(|field| **field == name).for_each(|field| *field = real);
                *description = None;
            }
        }
        // These states would make the object a second time.
        self.path.caller_states.clear();
        if let Resume::Captured(_) = self.path.resume {
            self.path.resume = Resume::Uncaptured;
        }
    }

    /// Makes the virtual objects that are `wanted`, as far as they can be reached from the callers'
    /// frames, or from the slots of this one that are `kept`.
    pub fn materialize_where(
        &mut self,
        kept: impl Fn(Slot) -> bool,
        wanted: impl Fn(&dyn Shape) -> bool,
    ) {
        let base = self.frame().spec.base.0;
        let is_root = |index: u32| index.checked_sub(base).is_none_or(|slot| kept(Slot(slot)));
        let roots = self.path.slots.iter().zip(0..).filter(|&(_, index)| is_root(index));
        for name in self.path.reach(roots.filter_map(|(slot, _)| slot.value)) {
            if self.path.object(name).is_some_and(|object| wanted(&*object.shape)) {
                self.materialize(name);
            }
        }
    }

    /// Gives a node the real form of each object whose address it needs.
    pub(super) fn materialize_operands(&mut self, node: &mut Node) {
        for index in 0..node.args.len() {
            let operand = node.args[index];
            let needs_only_kind = match node.op {
                Op::State | Op::Object | Op::IsKind | Op::GuardKind => true,
                Op::Narrow => self.unit.graph[operand].ty.kinds().is_within(node.imm.kinds()),
                _ => false,
            };
            if !needs_only_kind {
                node.args[index] = self.materialize(operand);
            }
        }
    }

    /// The `object` nodes that a frame state here ends with.
    pub(super) fn describe_objects(&mut self) -> Vec<Value> {
        let count = self.path.objects.len();
        let describe = |index: usize| {
            let (name, Fate::Virtual(object, known)) = self.path.objects[index].clone() else {
                return None;
            };
            let description = known.unwrap_or_else(|| {
                let (token, args) = (Imm::Symbol(object.shape.token()), [&[name], &*object.fields]);
                self.push(Node::new(Op::Object, Type::State, token, &args.concat()))
            });
            self.path.objects[index].1 = Fate::Virtual(object, Some(description));
            Some(description)
        };
        (0..count).filter_map(describe).collect()
    }

    /// Counts an allocation, and returns whether to test here if a collection is due. That is so
    /// for the first in the unit and in each loop iteration, and then for every so many.
    pub fn is_collection_test_due(&mut self, every: u32) -> bool {
        let is_due = self.path.allocations_until_test == 0;
        self.path.allocations_until_test =
            if is_due { every.max(1) } else { self.path.allocations_until_test } - 1;
        is_due
    }
}
