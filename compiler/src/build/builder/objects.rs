//! Virtual objects: the API of [escape analysis](crate::build::escape).

use super::Builder;
use crate::build::escape::Object;
use crate::build::hooks::Shape;
use crate::ir::*;
use crate::skipped::ESCAPE_ANALYSIS;
use smallvec::SmallVec;
use std::rc::Rc;

impl Builder {
    /// Creates a virtual object. The result is a guest value that any operation accepts, and the
    /// object is allocated only on the paths where some operation needs its address.
    pub fn new_object(&mut self, shape: Rc<dyn Shape>, fields: &[Value]) -> Value {
        self.allocations.note_new_object(self.site());
        if let Some(oldest) = self.path.objects.oldest_if_full() {
            self.materialize(oldest);
        }
        let ty = Type::Guest(shape.kind().into());
        let name = self.emit(Node::new(Op::Virtual, ty, Imm::None, &[]));
        self.define_object(name, shape, fields, self.site());
        if self.options.skipped.contains(ESCAPE_ANALYSIS) { self.materialize(name) } else { name }
    }

    /// Replaces the shape and the fields of a virtual object. As with [`Builder::set`], a guard
    /// that follows in the same instruction needs a [`Builder::checkpoint`] before this.
    pub fn update_object(&mut self, value: Value, shape: Rc<dyn Shape>, fields: &[Value]) {
        if !self.is_reachable() {
            return;
        }
        let Some(site) = self.path.objects.site_of(value) else {
            let problem = "an object is changed as virtual after it was made";
            return self.misuse("update_object", problem);
        };
        self.define_object(value, shape, fields, site);
        self.path.states.note_slot_change();
    }

    fn define_object(&mut self, name: Value, shape: Rc<dyn Shape>, fields: &[Value], site: Site) {
        let mut fields: Vec<_> =
            fields.iter().map(|&field| self.coerce("new_object", field, Operand::Guest)).collect();
        // The host may still have the name of an object that its instruction has materialized.
        fields.iter_mut().for_each(|field| *field = self.path.objects.resolve(*field));
        self.path.objects.define(name, shape, fields, site);
    }

    /// The shape and the fields of a value, if it is a virtual object on the current path.
    pub fn virtual_object(&self, value: Value) -> Option<Rc<Object>> {
        self.path.objects.get(value).filter(|_| self.is_reachable()).cloned()
    }

    /// The shape of a virtual object, or the shape that a materialized one had when it was
    /// allocated.
    pub fn known_shape(&self, value: Value) -> Option<Rc<dyn Shape>> {
        match self.path.objects.get(value) {
            Some(object) => Some(object.shape.clone()),
            None => self.allocations.shape_at_allocation(self.path.objects.resolve(value)).cloned(),
        }
    }

    /// Allocates a virtual object here, with the virtual objects that its fields lead to, and
    /// returns the real one. Any other value is returned as it is.
    pub fn materialize(&mut self, value: Value) -> Value {
        if self.graph()[value].op != Op::Virtual || !self.is_reachable() {
            return value;
        }
        if !self.path.objects.knows(value) {
            let problem = "a virtual object is used after an instruction at which no slot held it";
            self.misuse("materialize", problem);
        }
        // All are allocated before any is filled, since they may refer to each other.
        let mut unfilled = SmallVec::<[_; 4]>::new();
        for name in self.path.objects.reachable_from([value].into_iter()) {
            let Some(object) = self.path.objects.get(name).cloned() else { continue };
            let address = object.shape.allocate(self, &object.fields);
            let real = self.boxed(object.shape.kind(), address);
            self.allocations.note_materialization(real, &object);
            self.path.replace_virtual_object(name, real);
            self.own(real);
            unfilled.push((object, address));
        }
        for (object, address) in unfilled {
            let fields: Vec<_> =
                object.fields.iter().map(|&field| self.path.objects.resolve(field)).collect();
            object.shape.fill(self, address, &fields);
        }
        self.path.objects.resolve(value)
    }

    /// Materializes each virtual object whose shape is `wanted`, if it can be reached from a
    /// caller's frame or from a slot of the current frame that is `kept`.
    pub fn materialize_where(
        &mut self,
        kept: impl Fn(Slot) -> bool,
        wanted: impl Fn(&dyn Shape) -> bool,
    ) {
        let base = self.frame().base.index();
        let is_root = |index: usize| index < base || kept(Slot((index - base) as u32));
        let roots = self.path.slots.iter().filter(|&(index, _)| is_root(index));
        for name in self.path.objects.reachable_from(roots.map(|(_, value)| value)) {
            if self.path.objects.get(name).is_some_and(|object| wanted(&*object.shape)) {
                self.materialize(name);
            }
        }
    }

    /// Counts an allocation, and returns whether the host should test here if a collection is due.
    /// That is so for the first allocation in the unit and in each loop iteration, and from there
    /// on for one in `every`.
    pub fn is_collection_test_due(&mut self, every: u32) -> bool {
        self.path.pacing.count_allocation(every)
    }

    /// Has the objects from `site` materialized before they enter a loop.
    #[doc(hidden)]
    pub fn expect_escape(&mut self, site: Site) {
        self.allocations.expect_escape(site);
    }

    /// The instruction that created the unit's first virtual object.
    #[doc(hidden)]
    pub fn first_virtual_object(&self) -> Option<Site> {
        self.allocations.first()
    }
}
