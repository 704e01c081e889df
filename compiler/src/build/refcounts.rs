//! Reference counting, with increments only where an object could otherwise be freed.
//!
//! An interpreter changes a count at nearly every copy between slots. Here a reference is owned by
//! a value and not by a slot, so copies, inlined calls and virtual objects cost nothing. On each
//! path, a reference is one of:
//!
//! - *owned*: the code has added to the object's count. A frame state lists these, so that an exit
//!   can hand them to the interpreter or release them.
//! - *borrowed*: something else keeps the object alive, until the next call or release.
//! - *uncounted*: the object outlives the unit, or is virtual.
//!
//! An owned reference that no slot or virtual object needs is *dead*, and the host must release it.
//! The public API calls it a spare count.
//!
//! Invariants:
//! - The paths into a block own the same references. Otherwise one of them would leak, or free too
//!   early.
//! - Every reference in a slot is owned across a call that can see the frames.
//! - Nothing here has any effect unless the host has turned counting on.

use super::escape::VirtualObjects;
use super::slots::Slots;
use crate::ir::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub(super) type References = SmallVec<[Value; 8]>;

/// Which values of the unit have a reference count.
#[derive(Default)]
pub(super) struct CountedValues {
    /// `None` if the host does not count references.
    kinds: Option<KindSet>,
    /// The references, and the addresses, that the host has said need no count.
    exempt: FxHashSet<Value>,
}

impl CountedValues {
    pub fn enable(&mut self, kinds: KindSet) {
        self.kinds = Some(kinds);
    }

    pub fn is_enabled(&self) -> bool {
        self.kinds.is_some()
    }

    pub fn exempt(&mut self, value: Value) {
        self.exempt.insert(value);
    }

    /// The same kinds, with no value exempt.
    pub fn without_exemptions(&self) -> CountedValues {
        CountedValues { kinds: self.kinds, exempt: FxHashSet::default() }
    }

    pub fn is_exempt(&self, value: Value) -> bool {
        self.exempt.contains(&value)
    }

    pub fn includes_any_of(&self, kinds: KindSet) -> bool {
        self.kinds.is_some_and(|counted| counted.intersects(kinds))
    }

    pub fn contains(&self, graph: &Graph, value: Value) -> bool {
        let node = &graph[value];
        let address = node.args.first().filter(|_| node.op == Op::Box);
        self.includes_any_of(node.ty.kinds())
            && node.op != Op::Virtual
            && !self.is_exempt(value)
            && !address.is_some_and(|&address| self.is_exempt(address))
    }

    /// Each counted reference in the slots, and in the virtual objects that they lead to, once.
    pub fn held_by(&self, graph: &Graph, slots: &Slots, objects: &VirtualObjects) -> References {
        let mut found = References::new();
        if self.is_enabled() {
            let names = objects.reachable_from(slots.values());
            let reached = names.iter().filter_map(|&name| objects.get(name));
            let mut passed = ValueFilter::default();
            for value in slots.values().chain(reached.flat_map(|it| it.fields.iter().copied())) {
                if self.contains(graph, value) && !(passed.insert(value) && found.contains(&value))
                {
                    found.push(value);
                }
            }
        }
        found
    }
}

/// A Bloom filter, which spares most searches of a list. A large function has scores of references, and is asked
/// about each of them at each instruction.
#[derive(Default)]
struct ValueFilter([u64; 8]);

impl ValueFilter {
    /// Returns whether it may have been inserted before.
    fn insert(&mut self, value: Value) -> bool {
        let (word, bit) =
            (&mut self.0[value.as_u32() as usize / 64 % 8], 1 << (value.as_u32() % 64));
        std::mem::replace(word, *word | bit) & bit != 0
    }
}

/// The references that the code owns on one path.
#[derive(Clone, Default)]
pub(super) struct OwnedReferences {
    /// A value is listed once for each reference to it that is owned.
    values: References,
    /// The current instruction has made a call. Its result may be a new reference that the host has
    /// not yet declared as owned, and that an exit would leak.
    may_be_incomplete: bool,
}

impl OwnedReferences {
    pub fn as_slice(&self) -> &[Value] {
        &self.values
    }

    pub fn contains(&self, value: Value) -> bool {
        self.values.contains(&value)
    }

    pub fn add(&mut self, value: Value) {
        self.values.push(value);
    }

    /// Gives up one reference to `value`, and returns whether there was one.
    pub fn remove(&mut self, value: Value) -> bool {
        remove_one(&mut self.values, value)
    }

    /// Gives up all references, and returns them.
    pub fn take(&mut self) -> OwnedReferences {
        OwnedReferences { values: std::mem::take(&mut self.values), ..*self }
    }

    pub fn sort_by_key<K: Ord>(&mut self, key: impl Fn(Value) -> K) {
        self.values.sort_by_key(|&value| key(value));
    }

    /// Takes the order of `other`, if that has the same references.
    pub fn adopt_order_of(&mut self, other: &OwnedReferences) {
        let mut unmatched = self.values.clone();
        if other.values.iter().all(|&value| remove_one(&mut unmatched, value))
            && unmatched.is_empty()
        {
            self.values.clone_from(&other.values);
        }
    }

    /// The references that are left over once each value that `is_held` has one.
    pub fn dead(&self, is_held: impl Fn(Value) -> bool) -> References {
        let mut passed = ValueFilter::default();
        let is_dead = |&(index, &value): &(usize, &Value)| {
            (passed.insert(value) && self.values[..index].contains(&value)) || !is_held(value)
        };
        self.values.iter().enumerate().filter(is_dead).map(|(_, &value)| value).collect()
    }

    pub fn may_be_incomplete(&self) -> bool {
        self.may_be_incomplete
    }

    pub fn note_call(&mut self) {
        self.may_be_incomplete = true;
    }

    pub fn complete_instruction(&mut self) {
        self.may_be_incomplete = false;
    }

    /// The references that are owned after a merge: each of `held` that some edge owns. The other
    /// edges will have to retain it. `on_edge` gives what an edge has in the place of a merged
    /// value. A dead reference that all edges own stays owned, for the host to release later.
    pub fn merge<'a>(
        edges: impl Iterator<Item = &'a OwnedReferences> + Clone,
        held: impl Iterator<Item = Value>,
        on_edge: impl Fn(usize, Value) -> Value,
    ) -> OwnedReferences {
        let may_be_incomplete = edges.clone().any(OwnedReferences::may_be_incomplete);
        let mut unclaimed: Vec<References> = edges.map(|edge| edge.values.clone()).collect();
        let mut values = References::new();
        for value in held {
            let mut is_owned = false;
            for (edge, references) in unclaimed.iter_mut().enumerate() {
                is_owned |= remove_one(references, on_edge(edge, value));
            }
            if is_owned {
                values.push(value);
            }
        }
        for value in unclaimed[0].clone() {
            if unclaimed.iter().all(|references| references.contains(&value)) {
                unclaimed.iter_mut().for_each(|references| _ = remove_one(references, value));
                values.push(value);
            }
        }
        OwnedReferences { values, may_be_incomplete }
    }
}

fn remove_one(references: &mut References, value: Value) -> bool {
    let Some(index) = references.iter().position(|&it| it == value) else { return false };
    references.remove(index);
    true
}
