//! Reading and writing slots, and writing them back to the interpreter's frames.

use super::Builder;
use crate::ir::*;

/// The most slots in all frames of a unit. It bounds the memory that a host's mistake can claim.
const MAX_SLOTS: usize = 1 << 20;

impl Builder {
    /// The guest value in a slot of the current frame.
    pub fn get(&mut self, slot: Slot) -> Value {
        let index = self.index_of("get", slot);
        if self.path.slots.is_discarded(index) && self.is_reachable() {
            let problem =
                "was dropped as dead; add the read, or a successor that leads here, to the flow";
            self.misuse("get", format!("slot {} {problem}", slot.0));
        }
        match self.shared_class(slot).filter(|_| self.path.slots.value(index).is_none()) {
            Some(class) => {
                let kinds = self.frame().slot_kinds;
                self.load_value(self.frame_base(), self.slot_access(index, class), kinds)
            }
            None => self.get_unshared(index),
        }
    }

    /// The guest value in the slot that lies `distance` below an inlined frame's slot 0, such as an
    /// extra argument. It belongs to a caller, and must not be one that is shared.
    pub fn get_below(&mut self, distance: u32) -> Value {
        let base = self.index_of("get_below", Slot(0));
        if distance as usize > base {
            self.misuse("get_below", format!("the frame has only {base} slots below it"));
        }
        self.get_unshared(base.saturating_sub(distance as usize))
    }

    /// The values of the frame at `depth`, from its slot `first` up to the next frame. The outermost is at 0.
    pub fn values_in(&self, depth: usize, first: Slot) -> Vec<(Slot, Value)> {
        if depth >= self.frames.len() {
            return Vec::new();
        }
        let frame = self.frames.at(depth);
        let is_wanted = |&(index, _): &(usize, Value)| {
            index >= frame.index_of(first) && self.frames.depth_of(index) == depth
        };
        self.path
            .slots
            .iter()
            .filter(is_wanted)
            .map(|(index, it)| (frame.slot_at(index), it))
            .collect()
    }

    /// The value of a slot of any frame. It is loaded if need be, and then cached.
    pub(super) fn get_unshared(&mut self, index: usize) -> Value {
        if let Some(value) = self.path.slots.value(index) {
            return value;
        }
        if self.is_reachable() && self.frames.storage_of(index).is_some() {
            self.misuse(
                "get",
                "a slot is read before it is set; with a storage, `set` each slot first",
            );
        }
        let kinds = self.path.slots.evicted_kinds(index).unwrap_or(self.frame().slot_kinds);
        let access = self.slot_access(index, AliasClass::FRAME);
        let value = self.load_value(self.frame_base(), access, kinds);
        self.path.slots.cache(index, value);
        value
    }

    /// Puts a value in a slot. A bare integer or float is boxed as the first kind that holds one.
    ///
    /// If a guard follows in the same instruction, call [`Builder::checkpoint`] before this, so
    /// that the guard can still exit with the slot's old value.
    pub fn set(&mut self, slot: Slot, value: Value) {
        let index = self.index_of("set", slot);
        let value = self.coerce("set", value, Operand::Guest);
        let value = self.path.objects.resolve(value);
        self.path.epoch.reject_stale(&mut self.emitter, "set", &[value]);
        if let Some(class) = self.shared_class(slot) {
            return self.store_value(self.frame_base(), self.slot_access(index, class), value);
        }
        let old = self.path.slots.value(index);
        if old == Some(value) {
            return;
        }
        if old.is_none_or(|old| self.unrefined(old) != self.unrefined(value)) {
            self.check_write_is_declared(slot);
        }
        self.path.slots.assign(index, value);
        self.path.states.note_slot_change();
    }

    fn check_write_is_declared(&mut self, slot: Slot) {
        let pc = self.frame().pc;
        if self.walk().would_lose_write(pc, slot) && self.is_reachable() {
            let problem = format!(
                "the flow does not say that this loop writes slot {}; add the write",
                slot.0
            );
            self.misuse("set", problem);
        }
    }

    /// Puts the value of one slot in another.
    pub fn copy(&mut self, from: Slot, to: Slot) {
        let value = self.get(from);
        self.set(to, value);
    }

    /// Drops the builder's value for a slot, so that the next [`Builder::get`] loads it from
    /// memory. Call it after a call that has written the slot.
    pub fn forget(&mut self, slot: Slot) {
        let index = self.index_of("forget", slot);
        self.path.slots.forget(index);
        self.path.states.note_slot_change();
    }

    /// Like [`Builder::forget`], for a slot and all above it.
    pub fn forget_from(&mut self, first: Slot) {
        let index = self.index_of("forget_from", first);
        self.path.slots.forget_from(index);
        self.path.states.note_slot_change();
    }

    /// Puts `better` in each slot that holds `value`. The two must be equal on this path, as when a
    /// guard has shown `value` to be a constant.
    pub fn refine(&mut self, value: Value, better: Value) {
        self.path.slots.replace(value, better);
    }

    /// The address of a slot in memory. Its value is there only after [`Builder::write_out`].
    pub fn slot_address(&mut self, slot: Slot) -> Value {
        let index = self.index_of("slot_address", slot);
        let offset = self.slot_access(index, AliasClass::FRAME).offset;
        self.op_int(Op::Iadd, self.frame_base(), offset.into())
    }

    /// Writes back to memory each slot, of any frame, that has been set since it was last there.
    pub fn write_out(&mut self) {
        self.write_back_where(|_| true);
        if self.path.slots.has_filler() {
            self.fill_stale_slots();
        }
    }

    /// Has each dead slot that the code has not written given a harmless value, at exits and before calls that see
    /// frames. A collector can then scan whole frames. Call it before the first frame; `translate` does. It does
    /// nothing where references are counted, or no kind is a pointer.
    pub fn clear_dead_slots(&mut self) {
        let model = self.emitter.model();
        if self.counted.is_enabled() || model.first_with(Repr::Pointer).is_none() {
            return;
        }
        let filler = match [Repr::Unit, Repr::Int, Repr::Float].map(|it| model.first_with(it)) {
            [Some(unit), ..] => self.singleton(unit),
            [_, Some(_), _] => self.int(0),
            [.., Some(_)] => self.float(0.0),
            _ => return,
        };
        let filler = self.coerce("clear_dead_slots", filler, Operand::Guest);
        self.path.slots.set_filler(filler);
    }

    fn fill_stale_slots(&mut self) {
        for index in 0..self.path.slots.end() {
            if let Some(filler) = self.path.slots.filler_for(index) {
                let access = self.slot_access(index, AliasClass::FRAME);
                self.store_value(self.frame_base(), access, filler);
                self.path.slots.set_stale(index, false);
                self.path.states.note_write_back(self.frames.depth_of(index));
            }
        }
    }

    /// Drops the slots of a frame that returns. Those that its caller had left unwritten are stale again.
    #[doc(hidden)]
    pub fn leave_slots(&mut self) {
        self.forget_from(Slot(0));
        for &index in self.frames.unwritten_at_call() {
            self.path.slots.set_stale(index, true);
        }
    }

    pub(super) fn write_back_where(&mut self, wanted: impl Fn(usize) -> bool) {
        for index in (0..self.path.slots.end()).filter(|&index| wanted(index)) {
            self.write_back(index, AliasClass::FRAME);
        }
    }

    /// Keeps frame states small. That is futile where references are counted, since a state lists
    /// the owned references whether or not their slots are dirty.
    pub(super) fn limit_dirty_slots(&mut self) {
        if !self.counted.is_enabled() {
            for index in self.path.slots.excess_dirty() {
                self.write_back(index, AliasClass::FRAME);
            }
        }
    }

    /// Prepares the current frame's slots for the instruction at `pc`: those that are shared there
    /// go to memory, and those that are dead there are dropped.
    pub(super) fn prune_slots(&mut self, pc: Pc) {
        let frame = self.frame().clone();
        let (live, shared) = (frame.flow.live(pc), frame.flow.shared(pc));
        for index in frame.base.index()..self.path.slots.end() {
            let slot = frame.slot_at(index);
            if shared.contains(slot) {
                self.write_back(index, frame.shared_class);
                self.path.slots.forget(index);
            } else if !live.contains(slot) {
                self.path.slots.discard(index);
            }
            if self.path.slots.filler_for(index).is_some()
                && (live.contains(slot) || self.frames.current_has_storage())
            {
                self.path.slots.set_stale(index, false);
            }
        }
    }

    /// Stores a slot if it is dirty.
    fn write_back(&mut self, index: usize, class: AliasClass) {
        let Some(value) = self.path.slots.dirty_value(index) else { return };
        match self.frames.storage_of(index) {
            Some((storage, slot)) if !storage.is_visible(slot) => return,
            Some((storage, slot)) => storage.clone().store(self, slot, value),
            None => self.store_value(self.frame_base(), self.slot_access(index, class), value),
        }
        self.path.slots.mark_written_back(index);
        self.path.states.note_write_back(self.frames.depth_of(index));
    }

    fn index_of(&mut self, call: &str, slot: Slot) -> usize {
        let index = self.frame_for(call).index_of(slot);
        if index >= MAX_SLOTS {
            self.misuse(call, format!("a unit's frames have at most {MAX_SLOTS} slots"));
        }
        index.min(MAX_SLOTS)
    }

    fn slot_access(&self, index: usize, class: AliasClass) -> Access {
        Access::new(class, Width::U64, index * self.emitter.model().encoding.stride() as usize)
    }

    /// The alias class through which other code can reach a slot of the current frame, if it can.
    fn shared_class(&self, slot: Slot) -> Option<AliasClass> {
        let frame = self.frames.current();
        let shared = frame.flow.shared(self.path.states.resume_pc(frame.pc));
        shared.contains(slot).then_some(frame.shared_class)
    }
}
