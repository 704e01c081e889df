//! Reference counts, which the builder inserts only where an object could otherwise die.
//!
//! A count belongs to a value, not to a slot, so copies between slots, inlined calls and virtual
//! objects cost nothing. On each path a reference is one of:
//!
//! - *owned*: the code has one count on it, which an exit lists;
//! - *borrowed*: something else keeps it alive, until the next call or release;
//! - *uncounted*: it outlives the unit, or is virtual.
//!
//! None of this has any effect before [`Builder::count_references`].

use super::Builder;
use super::paths::{Edge, Path, Resume};
use crate::ir::*;
use smallvec::SmallVec;
use std::rc::Rc;

pub(super) type References = SmallVec<[Value; 8]>;

/// How a host counts. It emits the releases itself, since one may run a finalizer.
pub trait Counting {
    /// The kinds whose values are counted.
    fn kinds(&self) -> KindSet;

    /// Adds a count. It cannot branch or exit; a [`super::HostOp`] can hold the branches.
    fn retain(&self, builder: &mut Builder, value: Value);
}

fn take_one(counts: &mut References, value: Value) -> bool {
    counts.iter().position(|&it| it == value).map(|index| counts.remove(index)).is_some()
}

impl Builder {
    /// Has the builder keep reference counts in this unit. Call it first.
    ///
    /// A count belongs to a value and not to a slot. On each path a reference is *owned* by the code,
    /// *borrowed* from something that keeps it alive until the next call or release, or *uncounted*.
    pub fn count_references(&mut self, counting: Rc<dyn Counting>) {
        self.counting = Some(counting);
    }

    /// Says that a reference, or any that is boxed from an address, needs no count in this unit.
    pub fn set_uncounted(&mut self, value: Value) {
        self.uncounted.insert(value);
    }

    /// Whether the value is a reference that needs counts.
    pub fn is_counted(&self, value: Value) -> bool {
        let node = &self.unit.graph[value];
        let address = node.args.first().filter(|_| node.op == Op::Box);
        self.counting.as_ref().is_some_and(|it| node.ty.kinds().intersects(it.kinds()))
            && node.op != Op::Virtual
            && !self.uncounted.contains(&value)
            && !address.is_some_and(|address| self.uncounted.contains(address))
    }

    /// Takes over a count, such as that of a routine's result.
    pub fn own(&mut self, value: Value) {
        if self.is_counted(value) {
            self.path.owned.push(value);
            self.note_count_change();
        }
    }

    /// Returns the real object with a count that the host must put somewhere. The value is borrowed
    /// from that place afterwards.
    pub fn give(&mut self, value: Value) -> Value {
        let value = self.materialize(value);
        match take_one(&mut self.path.owned, value) {
            true => self.note_count_change(),
            false => self.retain(value),
        }
        value
    }

    /// Whether a slot or a virtual object has the value.
    pub fn is_held(&self, value: Value) -> bool {
        let (path, value) = (&self.path, self.path.resolve(value));
        let slots = path.slots.iter().filter_map(|slot| slot.value);
        let has_it = |&name: &Value| path.object(name).is_some_and(|it| it.fields.contains(&value));
        slots.clone().any(|held| held == value) || path.reach(slots).iter().any(has_it)
    }

    /// Each counted reference that a slot or a virtual object has, once.
    pub fn references(&self) -> impl Iterator<Item = Value> + use<> {
        self.references_of(&self.path).into_iter()
    }

    /// Makes all borrowed references owned. A call that can see frames does so by itself.
    pub fn protect(&mut self) {
        for value in self.references_of(&self.path) {
            self.protect_one(value);
        }
    }

    /// Makes one reference owned, if it is borrowed.
    pub fn protect_one(&mut self, value: Value) {
        if self.is_counted(value) && !self.path.owned.contains(&value) {
            self.retain(value);
            self.own(value);
        }
    }

    /// The counts that no slot or virtual object needs.
    pub fn spare_counts(&self) -> impl Iterator<Item = Value> + use<> {
        self.find_spare_counts().into_iter()
    }

    fn find_spare_counts(&self) -> References {
        let mut spare = self.path.owned.clone();
        if !spare.is_empty() {
            self.references_of(&self.path).into_iter().for_each(|it| _ = take_one(&mut spare, it));
        }
        spare
    }

    /// Sets the order of the spare counts, and of those that an exit lists.
    pub fn sort_counts<K: Ord>(&mut self, key: impl Fn(Value) -> K) {
        self.path.owned.sort_by_key(|&value| key(value));
    }

    /// Hands the spare counts to the host, which must release them before the instruction ends.
    pub fn take_spare_counts(&mut self) -> impl Iterator<Item = Value> + use<> {
        let spare = self.find_spare_counts();
        for &value in &spare {
            take_one(&mut self.path.owned, value);
            self.note_count_change();
        }
        spare.into_iter()
    }

    fn retain(&mut self, value: Value) {
        if let Some(counting) = self.counting.clone() {
            counting.retain(self, value);
        }
    }

    /// A state lists the counts, so an earlier one no longer serves.
    fn note_count_change(&mut self) {
        self.path.resume = match self.path.resume {
            Resume::Uncaptured | Resume::Captured(_) => Resume::Uncaptured,
            Resume::Kept(_) | Resume::Lost => Resume::Lost,
        };
    }

    /// Each counted reference in the slots, and in the virtual objects that they lead to, once.
    pub(super) fn references_of(&self, path: &Path) -> References {
        let mut found = References::new();
        if self.counting.is_some() {
            let slots = path.slots.iter().filter_map(|slot| slot.value);
            let objects = path.reach(slots.clone());
            let fields = objects.iter().filter_map(|&name| path.object(name));
            for value in slots.chain(fields.flat_map(|object| object.fields.iter().copied())) {
                if self.is_counted(value) && !found.contains(&value) {
                    found.push(value);
                }
            }
        }
        found
    }

    /// Brings the path to exactly these counts, as the block that it jumps to expects.
    pub(super) fn settle_counts(&mut self, wanted: &[Value]) {
        let Some(kinds) = self.counting.as_ref().map(|it| it.kinds()) else { return };
        let mut owned = std::mem::take(&mut self.path.owned);
        for &value in wanted {
            if self.kinds(value).intersects(kinds) && !take_one(&mut owned, value) {
                self.retain(value);
            }
        }
        if !owned.is_empty() && self.is_reachable() {
            let op = self.unit.graph[owned[0]].op;
            self.misuse(
                "take_spare_counts",
                format!("the spare count on a `{op}` was not released before paths met"),
            );
        }
    }

    /// Has the merged path own what any edge owns. `source` gives what an edge has in the place of a
    /// merged value.
    pub(super) fn merge_counts(
        &self,
        merged: &mut Path,
        edges: &[Edge],
        passed: &[Value],
        source: impl Fn(usize, Value) -> Value,
    ) {
        let mut unclaimed: Vec<_> = edges.iter().map(|edge| edge.path.owned.clone()).collect();
        merged.owned.clear();
        for value in self.references_of(merged).into_iter().chain(passed.iter().copied()) {
            let claims = unclaimed.iter_mut().enumerate();
            if claims.fold(false, |any, (edge, its)| take_one(its, source(edge, value)) | any) {
                merged.owned.push(value);
            }
        }
        if edges.iter().any(|edge| edge.path.owned != merged.owned) {
            merged.resume = match merged.resume {
                Resume::Uncaptured | Resume::Captured(_) => Resume::Uncaptured,
                Resume::Kept(_) | Resume::Lost => Resume::Lost,
            };
        }
    }
}
