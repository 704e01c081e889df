//! The SSA value of each frame slot on one path.
//!
//! An interpreter keeps its slots in memory, and compiled code wants them in registers. So setting
//! a slot only records the value here and marks the slot *dirty*. The value is written back to the
//! interpreter's frame only where something can see it, and a slot is loaded on its first use.
//! A frame state needs to list just the dirty slots.
//!
//! A slot that dies while it is dirty is never written, so memory keeps what was there before, which may point to an
//! object that is long gone. Such a slot is *stale*. If the path has a *filler*, that harmless value is written to each
//! stale slot wherever a collector might look.
//!
//! Invariants:
//! - A dirty slot has a value.
//! - Memory has the current value of each live slot that is not dirty.
//! - A shared slot, which other code can reach, has no value here between instructions.

use crate::ir::{KindSet, Value};

/// Every guard's frame state keeps the values of the dirty slots alive. With more than this many,
/// the register allocator would spill them anyway, and the exit tables would only grow.
const MAX_DIRTY_SLOTS: usize = 32;

#[derive(Clone, Copy, Default)]
struct SlotState {
    /// `None` if the slot is dead, or if only memory has its value.
    value: Option<Value>,
    is_dirty: bool,
    /// The kinds of a value that was evicted to memory because its object may have moved.
    evicted_kinds: Option<KindSet>,
    /// The slot died while it was dirty, so memory has an old value that nothing may read.
    is_discarded: bool,
    /// Likewise, and it has not had the filler since.
    is_stale: bool,
}

/// The slots of all frames, by their index from the outermost frame's slot 0.
#[derive(Clone)]
pub(super) struct Slots {
    /// The address of the slot at index 0.
    base: Value,
    /// The slots past the end are in memory.
    states: Vec<SlotState>,
    filler: Option<Value>,
}

impl Slots {
    pub fn new(base: Value) -> Slots {
        Slots { base, states: Vec::new(), filler: None }
    }

    pub fn base(&self) -> Value {
        self.base
    }

    pub fn set_base(&mut self, base: Value) {
        self.base = base;
    }

    /// No slot from this index on has a value.
    pub fn end(&self) -> usize {
        self.states.len()
    }

    fn state(&self, index: usize) -> SlotState {
        self.states.get(index).copied().unwrap_or_default()
    }

    fn set_state(&mut self, index: usize, state: SlotState) {
        if self.states.len() <= index {
            self.states.resize(index + 1, SlotState::default());
        }
        self.states[index] = state;
    }

    pub fn value(&self, index: usize) -> Option<Value> {
        self.state(index).value
    }

    pub fn dirty_value(&self, index: usize) -> Option<Value> {
        self.value(index).filter(|_| self.is_dirty(index))
    }

    pub fn is_dirty(&self, index: usize) -> bool {
        self.state(index).is_dirty
    }

    pub fn is_discarded(&self, index: usize) -> bool {
        self.state(index).is_discarded
    }

    pub fn evicted_kinds(&self, index: usize) -> Option<KindSet> {
        self.state(index).evicted_kinds
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + Clone {
        self.states.iter().filter_map(|state| state.value)
    }

    /// The index and the value of each slot that has one.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Value)> {
        self.states.iter().enumerate().filter_map(|(index, state)| Some((index, state.value?)))
    }

    pub fn holds(&self, value: Value) -> bool {
        self.states.iter().any(|state| state.value == Some(value))
    }

    /// Gives a slot a value that memory does not have.
    pub fn assign(&mut self, index: usize, value: Value) {
        let state = SlotState { value: Some(value), is_dirty: true, ..SlotState::default() };
        self.set_state(index, state);
    }

    /// Gives a slot the value that was just loaded from it.
    pub fn cache(&mut self, index: usize, value: Value) {
        self.set_state(index, SlotState { value: Some(value), ..SlotState::default() });
    }

    /// Gives a slot another name for its value, such as a block parameter. It is as dirty as
    /// before.
    pub fn rename(&mut self, index: usize, value: Value) {
        let is_dirty = self.is_dirty(index);
        self.set_state(index, SlotState { value: Some(value), is_dirty, ..SlotState::default() });
    }

    /// Renames `old` in every slot that holds it.
    pub fn replace(&mut self, old: Value, new: Value) {
        for state in self.states.iter_mut().filter(|state| state.value == Some(old)) {
            state.value = Some(new);
        }
    }

    pub fn mark_written_back(&mut self, index: usize) {
        if let Some(state) = self.states.get_mut(index) {
            state.is_dirty = false;
        }
    }

    /// Leaves the slot's value to memory.
    pub fn forget(&mut self, index: usize) {
        self.set_state(index, SlotState::default());
    }

    pub fn forget_from(&mut self, first: usize) {
        self.states.truncate(first);
    }

    /// Like `forget`, but the next load can rely on the value having one of `kinds`.
    pub fn evict(&mut self, index: usize, kinds: KindSet) {
        self.set_state(index, SlotState { evicted_kinds: Some(kinds), ..SlotState::default() });
    }

    /// Drops the value of a dead slot without writing it back.
    pub fn discard(&mut self, index: usize) {
        let is_discarded = self.is_dirty(index) || self.is_discarded(index);
        let is_stale = self.is_dirty(index) || self.state(index).is_stale;
        self.set_state(index, SlotState { is_discarded, is_stale, ..SlotState::default() });
    }

    pub fn set_filler(&mut self, filler: Value) {
        self.filler = Some(filler);
    }

    pub fn has_filler(&self) -> bool {
        self.filler.is_some()
    }

    /// What the slot has to be given before a collector looks, if it is stale.
    pub fn filler_for(&self, index: usize) -> Option<Value> {
        self.filler.filter(|_| self.state(index).is_stale)
    }

    pub fn set_stale(&mut self, index: usize, is_stale: bool) {
        self.set_state(index, SlotState { is_stale, ..self.state(index) });
    }

    /// The slots from `first` on that would be stale if they died now.
    pub fn unwritten_from(&self, first: usize) -> Vec<usize> {
        let end = if self.has_filler() { self.end() } else { 0 };
        (first..end).filter(|&index| self.is_dirty(index) || self.state(index).is_stale).collect()
    }

    /// The slots to write back if too many are dirty: those with the oldest values. Half of the
    /// limit stays dirty, so that the next instruction does not reach the limit again.
    pub fn excess_dirty(&self) -> impl Iterator<Item = usize> + use<> {
        let dirty = || self.states.iter().enumerate().filter(|(_, state)| state.is_dirty);
        let mut by_age = Vec::new();
        if dirty().count() > MAX_DIRTY_SLOTS {
            by_age.extend(dirty().map(|(index, state)| (state.value, index)));
            by_age.sort_unstable();
            by_age.truncate(by_age.len() - MAX_DIRTY_SLOTS / 2);
        }
        by_age.into_iter().map(|(_, index)| index)
    }

    /// Keeps what also holds on another path. A slot keeps its value only if it has one on both
    /// paths; where the two differ, the caller then renames it to a block parameter.
    pub fn intersect(&mut self, other: &Slots) {
        self.filler.take_if(|filler| other.filler != Some(*filler));
        if self.has_filler() && self.end() < other.end() {
            self.states.resize(other.end(), SlotState::default());
        }
        for (index, state) in self.states.iter_mut().enumerate() {
            let other = other.state(index);
            state.value = state.value.and(other.value);
            state.is_dirty = state.value.is_some() && (state.is_dirty || other.is_dirty);
            state.is_discarded |= other.is_discarded;
            state.is_stale |= other.is_stale;
            state.evicted_kinds = state.evicted_kinds.zip(other.evicted_kinds).map(|(a, b)| a | b);
        }
    }

    /// Renames each value as `merged` says, and keeps all else that `intersect` has found.
    pub fn merge_values(&mut self, mut merged: impl FnMut(usize, Value) -> Value) {
        for (index, state) in self.states.iter_mut().enumerate() {
            state.value = state.value.map(|value| merged(index, value));
        }
    }
}
