//! Owned and borrowed references: the API of [reference counting](crate::build::refcounts).

use super::Builder;
use crate::build::hooks::Counting;
use crate::ir::*;
use std::rc::Rc;

impl Builder {
    /// Has the builder keep reference counts in this unit. Call it before anything is built.
    ///
    /// References are tracked by value and not by slot, so a copy between slots costs nothing. On
    /// each path a reference is *owned* by the code, *borrowed* from something that keeps it alive
    /// until the next call or release, or *uncounted*. A *spare count* is an owned reference that
    /// is dead: no slot or virtual object needs it, so the host must release it.
    pub fn count_references(&mut self, counting: Rc<dyn Counting>) {
        self.counted.enable(counting.kinds());
        self.counting = Some(counting);
    }

    /// Declares that an object outlives the unit, so that references to it need no counting.
    /// `value` is the guest value, or an address that guest values are boxed from.
    pub fn set_uncounted(&mut self, value: Value) {
        self.counted.exempt(value);
    }

    /// Whether the value may be a reference that has to be counted.
    pub fn is_counted(&self, value: Value) -> bool {
        self.counted.contains(self.graph(), value)
    }

    /// Declares that the code has received an owned reference, such as the result of a routine.
    pub fn own(&mut self, value: Value) {
        self.path.own(self.emitter.graph(), &self.counted, value);
    }

    /// Hands the host an owned reference to `value`, to store somewhere or to pass to a routine
    /// that takes it over. Returns the value, materialized. The code borrows it from that place
    /// afterwards.
    pub fn give(&mut self, value: Value) -> Value {
        let value = self.materialize(value);
        if !self.path.disown(value) {
            self.retain(value);
        }
        value
    }

    /// Whether the code owns a reference to the value.
    pub fn is_owned(&self, value: Value) -> bool {
        self.path.owned.contains(value)
    }

    /// Whether a slot holds the value, directly or through virtual objects.
    pub fn is_held(&self, value: Value) -> bool {
        self.path.holds(value)
    }

    /// Each counted reference that a slot holds, directly or through virtual objects, once.
    pub fn references(&self) -> impl Iterator<Item = Value> + use<> {
        self.path.references(self.graph(), &self.counted).into_iter()
    }

    /// Retains each borrowed reference among [`Builder::references`], so that it survives whatever
    /// it was borrowed from. A call that can see the frames does this by itself.
    pub fn protect(&mut self) {
        for value in self.references() {
            self.protect_one(value);
        }
    }

    /// Retains one reference if it is borrowed, so that the code owns it.
    pub fn protect_one(&mut self, value: Value) {
        if self.is_counted(value) && !self.path.owned.contains(value) {
            self.retain(value);
            self.own(value);
        }
    }

    /// The dead references: those that the code owns and that no slot or virtual object needs.
    pub fn spare_counts(&self) -> impl Iterator<Item = Value> + use<> {
        self.path.dead_references(self.graph(), &self.counted).into_iter()
    }

    /// Sorts the owned references. That sets the order of [`Builder::spare_counts`], and the order
    /// in which an exit lists them, and so the order in which finalizers run.
    pub fn sort_counts<K: Ord>(&mut self, key: impl Fn(Value) -> K) {
        self.path.owned.sort_by_key(key);
    }

    /// Hands the dead references to the host, which must release them before the instruction ends.
    /// The paths into a merge must own the same references, or one of them would leak.
    pub fn take_spare_counts(&mut self) -> impl Iterator<Item = Value> + use<> {
        let dead = self.path.dead_references(self.graph(), &self.counted);
        for &value in &dead {
            self.path.disown(value);
        }
        dead.into_iter()
    }

    fn retain(&mut self, value: Value) {
        if let Some(counting) = self.counting.clone() {
            counting.retain(self, value);
        }
    }

    /// Before a jump, hands the target block one owned reference for each of `wanted`. The missing
    /// ones are retained. One that is left over would leak, which is a misuse.
    pub(super) fn own_exactly(&mut self, wanted: impl IntoIterator<Item = Value>) {
        if !self.counted.is_enabled() {
            return;
        }
        let mut owned = self.path.owned.take();
        for value in wanted {
            if self.counted.includes_any_of(self.kinds(value)) && !owned.remove(value) {
                self.retain(value);
            }
        }
        if let Some(&leaked) = owned.as_slice().first()
            && self.is_reachable()
        {
            let Node { op, site, .. } = self.graph()[leaked];
            let problem = format!(
                "the spare count on a `{op}` from pc {} was not released before paths met",
                site.pc
            );
            self.misuse("take_spare_counts", problem);
        }
    }
}
