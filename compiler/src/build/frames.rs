//! The stack of guest frames that are being translated: the unit's own, and one for each inlined
//! call.
//!
//! All frames of a unit lie in one array of slots, as they do on an interpreter's stack, and an
//! inlined frame starts at some slot of its caller. So arguments are passed without being copied.
//! A [`Slot`] counts from the base of its frame; an *index* counts from the base of the outermost.
//!
//! Invariants:
//! - Bases never decrease towards the innermost frame.
//! - The innermost frame's `pc` is the current instruction. Each other frame's is the call that it
//!   waits on.

use super::flow::Flow;
use super::hooks::Storage;
use super::slots::Slots;
use crate::ir::*;
use std::rc::Rc;

/// A frame that the host is about to translate.
#[doc(hidden)]
#[derive(Clone)]
pub struct FrameSpec {
    pub function: FunctionRef,
    pub flow: Rc<Flow>,
    /// The slot of the current frame that becomes slot 0 of the new one.
    pub base: Slot,
    /// Where translation starts. For the outermost frame, this can be any instruction.
    pub pc: Pc,
    /// The kinds that a slot in memory can hold.
    pub slot_kinds: KindSet,
    /// The alias class through which other code reaches shared slots.
    pub shared_class: AliasClass,
}

impl FrameSpec {
    pub(super) fn site(&self) -> Site {
        Site { function: self.function, pc: self.pc }
    }

    pub(super) fn index_of(&self, slot: Slot) -> usize {
        self.base.index() + slot.index()
    }

    /// The slot for an index at or above the frame's base.
    pub(super) fn slot_at(&self, index: usize) -> Slot {
        Slot((index - self.base.index()) as u32)
    }
}

struct Frame {
    /// Here, `base` is an index.
    spec: FrameSpec,
    note: u32,
    storage: Option<Rc<dyn Storage>>,
    /// The indexes in it that its caller had set and not written back.
    unwritten_at_call: Vec<usize>,
}

/// The methods that concern the current frame need the stack not to be empty.
#[derive(Default)]
pub(super) struct Frames {
    /// Outermost first. A frame's position here is its *depth*.
    stack: Vec<Frame>,
}

impl Frames {
    pub fn len(&self) -> usize {
        self.stack.len()
    }

    pub fn is_empty(&self) -> bool {
        self.stack.is_empty()
    }

    /// The number of frames that wait on an inlined call, which is the depth of the current one.
    pub fn callers(&self) -> usize {
        self.len().saturating_sub(1)
    }

    pub fn push(&mut self, mut spec: FrameSpec, slots: &Slots) {
        spec.base = spec.base + self.stack.last().map_or(0, |caller| caller.spec.base.0);
        let unwritten_at_call = slots.unwritten_from(spec.base.index());
        self.stack.push(Frame { spec, note: 0, storage: None, unwritten_at_call });
    }

    pub fn unwritten_at_call(&self) -> &[usize] {
        self.stack.last().map_or(&[], |frame| &frame.unwritten_at_call)
    }

    /// Ends the current frame, and returns the site of the call that it was inlined at.
    pub fn pop(&mut self) -> Option<Site> {
        self.stack.pop();
        self.stack.last().map(|caller| caller.spec.site())
    }

    pub fn at(&self, depth: usize) -> &FrameSpec {
        &self.stack[depth].spec
    }

    pub fn note_at(&self, depth: usize) -> u32 {
        self.stack[depth].note
    }

    pub fn current(&self) -> &FrameSpec {
        self.at(self.callers())
    }

    fn current_mut(&mut self) -> &mut Frame {
        let depth = self.callers();
        &mut self.stack[depth]
    }

    pub fn set_pc(&mut self, pc: Pc) {
        self.current_mut().spec.pc = pc;
    }

    pub fn set_note(&mut self, note: u32) {
        self.current_mut().note = note;
    }

    pub fn set_storage(&mut self, storage: Rc<dyn Storage>) {
        self.current_mut().storage = Some(storage);
    }

    pub fn current_has_storage(&self) -> bool {
        self.stack.last().is_some_and(|frame| frame.storage.is_some())
    }

    /// The depth of the frame that the slot at `index` belongs to.
    pub fn depth_of(&self, index: usize) -> usize {
        self.stack.iter().skip(1).take_while(|callee| callee.spec.base.index() <= index).count()
    }

    /// The host's storage for the slot at `index`, if its frame has one, and the slot's number
    /// there.
    pub fn storage_of(&self, index: usize) -> Option<(&Rc<dyn Storage>, Slot)> {
        let frame = self.stack.iter().rev().find(|frame| frame.spec.base.index() <= index)?;
        Some((frame.storage.as_ref()?, frame.spec.slot_at(index)))
    }

    /// The base, the pc and the note of each frame, outermost first.
    pub fn positions(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Slot, Pc, u32)> + ExactSizeIterator {
        self.stack.iter().map(|frame| (frame.spec.base, frame.spec.pc, frame.note))
    }
}
