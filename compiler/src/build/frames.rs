//! Guest frames, which are virtual: a slot reaches memory only where something can see it.
//!
//! All frames of a unit lie in one array of slots, as they do on an interpreter's stack, and an
//! inlined frame starts at a slot of its caller. A frame state lists only the dirty slots.

use super::paths::{Resume, SlotState};
use super::tally::Tally;
use super::walk::Walk;
use super::{Builder, Flow, Step};
use crate::ir::*;
use smallvec::SmallVec;
use std::fmt::Display;
use std::rc::Rc;

/// Every guard's state lists the dirty slots. Past this many, their values would be spilled anyway.
const MAX_DIRTY_SLOTS: usize = 32;
const MAX_SLOTS: usize = 1 << 20;

/// A frame that the host is about to translate.
#[doc(hidden)]
#[derive(Clone)]
pub struct FrameSpec {
    pub function: FunctionRef,
    pub flow: Rc<Flow>,
    /// The slot of the current frame that becomes slot 0 of the new one.
    pub base: Slot,
    /// Where translation starts: any instruction for the outermost frame.
    pub pc: Pc,
    /// The kinds that a slot in memory can hold.
    pub slot_kinds: KindSet,
    /// The class through which other code reaches shared slots.
    pub shared_class: AliasClass,
}

/// For a frame whose memory is not an array of encoded values. Its slots are never loaded, so the
/// host sets each before it reads it, and each keeps to the frame's `slot_kinds`.
pub trait Storage {
    /// Whether a callee can see the slot. Any other reaches the host only at an exit.
    fn is_visible(&self, slot: Slot) -> bool;

    /// Emits stores to `frame` memory, which take no count.
    fn store(&self, builder: &mut Builder, slot: Slot, value: Value);
}

pub(super) struct Frame {
    /// Its `base` counts from the outermost frame, and its `pc` is the current instruction.
    pub spec: FrameSpec,
    note: u32,
    pub storage: Option<Rc<dyn Storage>>,
    pub walk: Walk,
}

impl Builder {
    /// The base, the pc and the note of each frame, outermost first.
    #[doc(hidden)]
    pub fn frame_positions(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Slot, Pc, u32)> + ExactSizeIterator {
        self.frames.iter().map(|frame| (frame.spec.base, frame.spec.pc, frame.note))
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frame_for("push_frame")
    }

    /// Without one, the unit is given up, and an empty frame takes what the host goes on to do.
    fn frame_for(&mut self, call: &str) -> &mut Frame {
        if self.frames.is_empty() {
            self.misuse(call, "no frame has been started");
            self.push_frame(FrameSpec {
                function: FunctionRef::default(),
                flow: Flow::new(&[Step::new()]).into(),
                base: Slot(0),
                pc: 0,
                slot_kinds: KindSet::EMPTY,
                shared_class: AliasClass::FRAME,
            });
        }
        let innermost = self.frames.len() - 1;
        &mut self.frames[innermost]
    }

    /// The address of the outermost frame's slot 0. It starts as the unit's argument.
    pub fn frame_base(&self) -> Value {
        self.path.base
    }

    /// Says where the frames are, at the start and after a call that may have moved them.
    pub fn set_frame_base(&mut self, base: Value) {
        self.path.base = base;
    }

    /// Starts the outermost frame, or an inlined one whose arguments are already in their slots.
    #[doc(hidden)]
    pub fn push_frame(&mut self, mut spec: FrameSpec) {
        let callers = self.frames.len();
        if callers == 0 {
            self.unit.graph.reserve_usual();
        }
        spec.base = spec.base + self.frames.last().map_or(0, |caller| caller.spec.base.0);
        self.path.caller_states.truncate(callers.saturating_sub(1));
        let pc = spec.pc;
        self.frames.push(Frame { spec, note: 0, storage: None, walk: Walk::starting_at(pc) });
        self.site.function = self.frame().spec.function;
        self.site.pc = pc;
        if self.has_instruction("push_frame", pc) {
            self.resume_at(pc);
        } else {
            self.frame().spec.pc = 0;
        }
    }

    /// Returns to the instruction that made an inlined call, which can no longer exit.
    /// The callee's returns go to a label that the host binds next.
    #[doc(hidden)]
    pub fn pop_frame(&mut self) {
        self.frames.pop();
        if let Some(Frame { spec, .. }) = self.frames.last() {
            self.site = Site { function: spec.function, pc: spec.pc };
        }
    }

    /// Sets the word that exits hand to the host with the current frame. It stays until it is set
    /// again, and applies to states that are captured from now on.
    pub fn set_note(&mut self, note: u32) {
        self.frame_for("set_note").note = note;
    }

    /// Says how the current frame's slots are written.
    pub fn set_storage(&mut self, storage: Rc<dyn Storage>) {
        self.frame_for("set_storage").storage = Some(storage);
    }

    fn storage_of(&self, index: usize) -> Option<(&Rc<dyn Storage>, Slot)> {
        let frame = self.frames.iter().rev().find(|frame| frame.spec.base.index() <= index)?;
        Some((frame.storage.as_ref()?, Slot((index - frame.spec.base.index()) as u32)))
    }

    fn is_visible(&self, index: usize) -> bool {
        self.storage_of(index).is_none_or(|(storage, slot)| storage.is_visible(slot))
    }

    fn index_of(&mut self, call: &str, slot: Slot) -> usize {
        let index = self.frame_for(call).spec.base.index() + slot.index();
        if index >= MAX_SLOTS {
            self.misuse(call, format!("a unit's frames have at most {MAX_SLOTS} slots"));
        }
        index.min(MAX_SLOTS)
    }

    pub(super) fn has_instruction(&mut self, call: &str, pc: Pc) -> bool {
        let length = self.frame_for(call).spec.flow.length();
        if pc >= length {
            self.misuse(call, format!("there is no pc {pc} among {length} instructions"));
        }
        pc < length
    }

    fn access(&self, index: usize, class: AliasClass) -> Access {
        Access::new(class, Width::U64, index * self.unit.schema.values.encoding.stride() as usize)
    }

    /// Where a slot is in memory. Its value is there only after [`Builder::write_out`].
    pub fn slot_address(&mut self, slot: Slot) -> Value {
        let index = self.index_of("slot_address", slot);
        self.op_int(Op::Iadd, self.path.base, self.access(index, AliasClass::FRAME).offset.into())
    }

    fn shared_class(&mut self, slot: Slot) -> Option<AliasClass> {
        let resumed_at = self.path.resumed_at;
        let spec = &self.frame().spec;
        spec.flow.shared(resumed_at.unwrap_or(spec.pc)).contains(slot).then_some(spec.shared_class)
    }

    /// The guest value in a slot of the current frame.
    pub fn get(&mut self, slot: Slot) -> Value {
        let index = self.index_of("get", slot);
        if self.path.slot(index).is_lost && self.is_reachable() {
            let problem = "was dropped as dead, so a `Step` lacks a read or a successor";
            self.misuse("get", format!("slot {} {problem}", slot.0));
        }
        match self.shared_class(slot).filter(|_| self.path.slot(index).value.is_none()) {
            Some(class) => {
                let kinds = self.frame().spec.slot_kinds;
                self.load_value(self.path.base, self.access(index, class), kinds)
            }
            None => self.get_at(index),
        }
    }

    /// The value of a slot of any frame, which is not shared.
    pub(super) fn get_at(&mut self, index: usize) -> Value {
        let SlotState { value, moved, .. } = self.path.slot(index);
        value.unwrap_or_else(|| {
            if self.is_reachable() && self.storage_of(index).is_some() {
                self.misuse("get", "a slot is read before it is set");
            }
            let kinds = moved.unwrap_or(self.frame().spec.slot_kinds);
            let value =
                self.load_value(self.path.base, self.access(index, AliasClass::FRAME), kinds);
            self.path.set_slot(index, SlotState::holding(value, false));
            value
        })
    }

    /// Puts a value in a slot. A bare integer or float is boxed as the first kind that holds one.
    ///
    /// A guard that comes later in the same instruction needs a [`Builder::checkpoint`] first.
    pub fn set(&mut self, slot: Slot, value: Value) {
        let (index, value) =
            (self.index_of("set", slot), self.coerce("set", value, Operand::Guest));
        let value = self.path.resolve(value);
        self.reject_stale("set", &[value]);
        if let Some(class) = self.shared_class(slot) {
            return self.store_value(self.path.base, self.access(index, class), value);
        }
        if self.path.slot(index).value != Some(value) {
            let same = |old| self.unrefined(old) == self.unrefined(value);
            if !self.path.slot(index).value.is_some_and(same) {
                self.check_write("set", slot);
            }
            self.path.set_slot(index, SlotState::holding(value, true));
            self.note_slot_change();
        }
    }

    /// Puts the value of one slot in another.
    pub fn copy(&mut self, from: Slot, to: Slot) {
        let value = self.get(from);
        self.set(to, value);
    }

    pub(super) fn note_slot_change(&mut self) {
        self.path.resume = match self.path.resume {
            Resume::Captured(state) | Resume::Kept(state) => Resume::Kept(state),
            Resume::Uncaptured | Resume::Lost => Resume::Lost,
        };
    }

    /// Says that memory has the value of one slot, as after a call that wrote or moved it.
    pub fn forget(&mut self, slot: Slot) {
        let index = self.index_of("forget", slot);
        self.path.set_slot(index, SlotState::default());
        self.note_slot_change();
    }

    /// Like [`Builder::forget`], for a slot and all above it.
    pub fn forget_from(&mut self, first: Slot) {
        let index = self.index_of("forget_from", first);
        self.path.slots.truncate(index);
        self.note_slot_change();
    }

    /// Puts `better`, which equals `value` on this path, in each slot that holds `value`.
    pub fn refine(&mut self, value: Value, better: Value) {
        for slot in self.path.slots.iter_mut().filter(|slot| slot.value == Some(value)) {
            slot.value = Some(better);
        }
    }

    /// Stores the dirty slots of all frames.
    pub fn write_out(&mut self) {
        self.write_out_where(|_| true);
    }

    pub(super) fn write_out_where(&mut self, wanted: impl Fn(usize) -> bool) {
        for index in (0..self.path.slots.len()).filter(|&index| wanted(index)) {
            self.write_slot(index, AliasClass::FRAME);
        }
    }

    /// Writes the oldest values out if there are too many dirty slots.
    pub(super) fn limit_dirty_slots(&mut self) {
        let slots = || self.path.slots.iter().zip(0..);
        // Values that the host stores stay in the states anyway, for their counts.
        let dirty = || slots().filter(|(slot, _)| slot.dirty && self.counting.is_none());
        if dirty().count() > MAX_DIRTY_SLOTS {
            let mut by_age: Vec<_> = dirty().map(|(slot, index)| (slot.value, index)).collect();
            by_age.sort_unstable();
            by_age.truncate(by_age.len() - MAX_DIRTY_SLOTS / 2);
            by_age.into_iter().for_each(|(_, index)| self.write_slot(index, AliasClass::FRAME));
        }
    }

    fn write_slot(&mut self, index: usize, class: AliasClass) {
        let SlotState { value: Some(value), dirty: true, .. } = self.path.slot(index) else {
            return;
        };
        match self.storage_of(index).map(|(storage, slot)| (storage.clone(), slot)) {
            _ if !self.is_visible(index) => return,
            Some((storage, slot)) => storage.store(self, slot, value),
            None => self.store_value(self.path.base, self.access(index, class), value),
        }
        self.path.slots[index].dirty = false;
        if let Resume::Kept(_) = self.path.resume {
            // That state may count on the slot's old value being in memory.
            self.path.resume = Resume::Lost;
        }
        // The guest may now change the slot in memory, and an older state would undo that.
        let above =
            self.frames.iter().skip(1).take_while(|callee| callee.spec.base.index() <= index);
        self.path.caller_states.truncate(above.count());
    }

    /// Moves to the boundary before `pc`: dead slots are dropped, and shared ones go to memory.
    pub(super) fn advance_to(&mut self, pc: Pc) {
        let spec = self.frame().spec.clone();
        let (live, shared) = (spec.flow.live(pc), spec.flow.shared(pc));
        for index in spec.base.index()..self.path.slots.len() {
            let slot = Slot((index - spec.base.index()) as u32);
            if shared.contains(slot) {
                self.write_slot(index, spec.shared_class);
            }
            if shared.contains(slot) || !live.contains(slot) {
                let SlotState { dirty, is_lost, .. } = self.path.slots[index];
                let is_lost = (dirty || is_lost) && !shared.contains(slot);
                self.path.slots[index] = SlotState { is_lost, ..SlotState::default() };
            }
        }
        self.path.tally = self.path.tally.map(|tally| Tally::at(tally.now));
        self.path.has_loose_result = false;
        self.path.drop_unreachable_objects();
        self.drop_unused_facts();
        self.path.caller_states.truncate(self.frames.len() - 1);
        self.path.resume = Resume::Uncaptured;
    }

    /// Says that the current instruction is complete: later guards resume at `pc`, though they
    /// still blame this instruction.
    pub fn resume_at(&mut self, pc: Pc) {
        if !self.has_instruction("resume_at", pc) {
            return;
        }
        self.advance_to(pc);
        self.path.resumed_at = Some(pc);
        if self.path.needs_patchpoint {
            self.patchpoint();
        }
    }

    /// Captures the frame state now, so that the instruction can set slots and still exit.
    pub fn checkpoint(&mut self) {
        self.state("checkpoint");
    }

    pub(super) fn state(&mut self, call: impl Display) -> Value {
        match self.path.resume {
            _ if !self.is_reachable() => return self.argument,
            Resume::Captured(state) | Resume::Kept(state) => return state,
            _ if self.frames.is_empty() => {
                self.misuse(call, "there is no frame to exit to");
                return self.argument;
            }
            Resume::Lost => {
                self.misuse(
                    call,
                    "a guard follows a change that running the instruction again would see; guard first, \
                     or call `checkpoint` before a `set`, or `resume_at` after a store or a call",
                );
                return self.argument;
            }
            Resume::Uncaptured => {}
        }
        let innermost = self.frames.len() - 1;
        self.path.caller_states.truncate(innermost);
        for depth in self.path.caller_states.len()..innermost {
            let state = self.capture(depth);
            self.path.caller_states.push(state);
        }
        let state = self.capture(innermost);
        self.path.resume = Resume::Captured(state);
        if let Some(counter) = self.options.deopt_countdown.filter(|_| !self.path.has_loose_result)
        {
            let due = self.count_down(counter);
            self.require_not(due, super::Otherwise::Exit(Reason::Forced));
        }
        state
    }

    fn capture(&mut self, depth: usize) -> Value {
        let is_innermost = depth + 1 == self.frames.len();
        let tally = is_innermost.then(|| self.tally_for_state()).flatten();
        let Frame { spec, note, .. } = &self.frames[depth];
        let end = self
            .frames
            .get(depth + 1)
            .map_or(self.path.slots.len(), |callee| callee.spec.base.index());
        let dirty = (spec.base.index()..end).filter_map(|index| {
            let SlotState { value, dirty, .. } = self.path.slot(index);
            Some((Slot((index - spec.base.index()) as u32), value.filter(|_| dirty)?))
        });
        let (mut slots, mut args) = (Vec::new(), SmallVec::<[Value; 16]>::new());
        for (slot, value) in dirty {
            slots.push(slot);
            args.push(value);
        }
        if is_innermost {
            slots.extend(tally.map(|_| Slot::TALLY));
            args.extend(tally);
            slots.extend((0..self.path.owned.len() as u32).map(|it| Slot::FIRST_COUNT + it));
            args.extend_from_slice(&self.path.owned);
        }
        args.extend(self.path.caller_states[..depth].last().copied());
        let resumed_at = self.path.resumed_at.filter(|_| is_innermost);
        let site = Site { function: spec.function, pc: resumed_at.unwrap_or(spec.pc) };
        let frame =
            self.unit.graph.frames.push(FrameLayout { site, base: spec.base, note: *note, slots });
        if is_innermost {
            args.extend(self.describe_objects());
        }
        self.push(Node::new(Op::State, Type::State, Imm::Frame(frame), &args))
    }
}
