//! The state of one translation. Each other file of the folder adds methods to [`Translator`].

use crate::bytecode::Instruction;
use crate::deopt::{Layout, Note, Top};
use crate::flow::Blocks;
use crate::heap::{Proto, Thread};
use crate::state::{FunctionRecord, Jit};
use jitd_agent::Request;
use jitd_agent::build::{Flow, Label, Shape};
use jitd_agent::ir::{Pc, Slot, Value};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Where a function's results go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    /// Out of the unit.
    Caller,
    /// To the rest of an inlined call, which takes `count` values. If it takes all results, it
    /// expects that there are just so many.
    Inlined { label: Label, count: u32 },
}

/// A function being translated: the unit's own, or an inlined one.
pub struct Activation<'a> {
    pub proto: Proto,
    pub record: &'a FunctionRecord,
    pub flow: Rc<Flow>,
    pub entry: Pc,
    /// Counted from the outermost frame.
    pub base: Slot,
    pub destination: Destination,
    /// Holds before the current instruction.
    pub note: Note,
    pub instruction: Instruction,
    /// Where the values that the current instruction leaves end.
    pub next_top: Top,
    /// Where the budget of a count hook is checked, if the unit does that.
    pub blocks: Option<Blocks>,
}

pub struct Translator<'a, 'vm> {
    pub b: &'a mut Request<'vm>,
    pub jit: &'a Jit,
    pub thread: Thread,
    pub activations: Vec<Activation<'a>>,
    /// The `lua_State`.
    pub state: Value,
    /// The end of the slots that the unit uses, and the constant that will say so in bytes.
    pub extent: Slot,
    pub extent_bytes: Value,
    /// The most `CallInfo`s that a call in the unit needs.
    pub spare_frames: u32,
    /// The instructions of its function, and of those that have been inlined so far.
    pub size: u32,
    /// The closures that the unit makes itself.
    pub fresh_closures: FxHashMap<Value, Proto>,
    pub shapes: FxHashMap<Layout, Rc<dyn Shape>>,
}

impl<'a> Translator<'a, '_> {
    pub fn current(&self) -> &Activation<'a> {
        &self.activations[self.activations.len() - 1]
    }

    pub fn instruction(&self) -> Instruction {
        self.current().instruction
    }

    pub fn current_mut(&mut self) -> &mut Activation<'a> {
        self.activations.last_mut().expect("there is always the outermost function")
    }

    pub fn set_note(&mut self, note: Note) {
        self.current_mut().note = note;
        self.b.set_note(note.into());
    }

    /// Runs `after`, whose frame states lie past the current instruction.
    pub fn with_top(&mut self, top: Top, after: impl FnOnce(&mut Self)) {
        let before = self.current().note;
        self.set_note(Note { top, ..before });
        after(self);
        self.set_note(before);
    }

    pub fn continue_at(&mut self, pc: Pc) {
        self.with_top(self.current().next_top, |this| this.b.continue_at(pc));
    }

    pub fn jump(&mut self, i: Instruction) {
        self.continue_at(i.target().unwrap_or(i.next()));
    }
}
