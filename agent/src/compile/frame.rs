//! Guest frames as a translation knows them: before it starts one, while it is in one, and as an exit lists them.

use crate::ir::{AliasClass, KindSet, Pc, Slot};
use crate::profile::function::Function;
use jitd_compiler::build::{Flow, Label};
use std::rc::Rc;

/// A frame that the host is about to translate.
#[derive(Clone)]
pub struct FrameSpec {
    pub(crate) function: Function,
    pub(crate) flow: Rc<Flow>,
    pub(super) base: Slot,
    pub(super) pc: Option<Pc>,
    pub(super) slot_kinds: Option<KindSet>,
    pub(super) shared_class: AliasClass,
    pub(crate) interpreter: Option<usize>,
}

impl FrameSpec {
    /// The unit's own frame starts at the unit's entry, and an inlined one at pc 0.
    pub fn new(function: &Function, flow: &Rc<Flow>) -> FrameSpec {
        FrameSpec {
            function: function.clone(),
            flow: flow.clone(),
            base: Slot(0),
            pc: None,
            slot_kinds: None,
            shared_class: AliasClass::FRAME,
            interpreter: None,
        }
    }

    /// For an inlined frame: the slot of its caller that becomes its slot 0.
    pub fn based_at(self, base: Slot) -> FrameSpec {
        FrameSpec { base, ..self }
    }

    /// Starts the translation at another instruction.
    pub fn starting_at(self, pc: Pc) -> FrameSpec {
        FrameSpec { pc: Some(pc), ..self }
    }

    /// Says that a slot in memory can only hold these kinds.
    pub fn holding(self, kinds: impl Into<KindSet>) -> FrameSpec {
        FrameSpec { slot_kinds: Some(kinds.into()), ..self }
    }

    /// Gives the class through which other code reaches the slots that a
    /// [`Step`](crate::build::Step) shares.
    pub fn shared_through(self, shared_class: AliasClass) -> FrameSpec {
        FrameSpec { shared_class, ..self }
    }

    /// Gives [`Request::translate`](crate::Request::translate) a routine that interprets one instruction, for its general case.
    ///
    /// It gets the context, the address of the frame's slot 0, the function's token and the pc. The
    /// first two must be one word each. It returns the next pc, or else a negative number that the unit
    /// returns at once. It may do anything but move the slots or return from the frame.
    pub fn interpreted_by<Context, Slots>(
        self,
        routine: extern "C" fn(Context, Slots, usize, Pc) -> i64,
    ) -> FrameSpec {
        const { assert!(size_of::<(Context, Slots)>() == 2 * size_of::<usize>()) };
        FrameSpec { interpreter: Some(routine as usize), ..self }
    }
}

/// A frame that is being translated.
pub(crate) struct OpenFrame {
    pub spec: FrameSpec,
    /// What one run in its function's profile counts for in the unit.
    pub(super) frequency_per_run: f32,
    /// That of its current instruction, if a path goes there.
    pub(super) general_case: Option<Label>,
    /// Where its returns go. It is set for the frames of [`Request::translate`](crate::Request::translate).
    pub returns: Option<Label>,
}

/// Where a frame is, and what it runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FrameState {
    /// The [token](Function::token) of its function.
    pub token: usize,
    /// The last frame is about to run this instruction. Each other waits on the call at its `pc`.
    pub pc: Pc,
    /// Its slot 0, counted from the first frame's.
    pub base: Slot,
    /// See [`set_note`](crate::build::Builder::set_note).
    pub note: u32,
}

impl OpenFrame {
    /// Whether `translate` walks it, and has no routine to give an instruction to.
    pub fn general_case_exits(&self) -> bool {
        self.returns.is_some() && self.spec.interpreter.is_none()
    }
}
