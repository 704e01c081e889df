//! The state of one translation. Each other file of the folder adds methods to [`Translator`].

use super::quick_exits::DecidedTest;
use crate::bytecode::Instruction;
use crate::deopt::{Layout, Note, Top};
use crate::flow::Blocks;
use crate::heap::{Proto, Table, Thread};
use crate::state::{FunctionRecord, Jit};
use jitd_agent::Request;
use jitd_agent::build::{Flow, Label, Shape};
use jitd_agent::ir::{Pc, Slot, Value};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Where a function's results go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    /// The function is the unit's own, and returns from the unit.
    Caller,
    /// The function is inlined, and jumps to `label` with `count` values. A caller that takes all
    /// results speculates that there are exactly so many.
    Inlined { label: Label, count: u32 },
}

/// A function being translated: the unit's own, or an inlined one.
pub struct Activation<'a> {
    pub proto: Proto,
    pub record: &'a FunctionRecord,
    pub flow: Rc<Flow>,
    /// Where its frame starts, counted from the outermost frame.
    pub base: Slot,
    pub destination: Destination,
    /// What a side exit before the current instruction must know of the frame.
    pub note: Note,
    pub instruction: Instruction,
    /// The `top` of the next instruction's note: where the current one's open results end.
    pub next_top: Top,
    /// Its blocks, if the unit counts instructions for a count hook.
    pub blocks: Option<Blocks>,
    /// Where the errors go that it raises inside an inlined `pcall`, if there are any.
    pub raises: Option<Label>,
    /// For an inlined vararg function, the tail calls that are to be inlined once its own frame has ended. Each
    /// label gets the callee's frame.
    pub tail_calls: Vec<(Label, Proto)>,
}

pub struct Translator<'a, 'vm> {
    /// The builder of the IR, and the agent's side of the compile.
    pub b: &'a mut Request<'vm>,
    pub jit: &'a Jit,
    pub thread: Thread,
    /// The unit's function, and then the chain of calls that are being inlined.
    pub activations: Vec<Activation<'a>>,
    /// The `lua_State`.
    pub state: Value,
    /// The end of the slots that the unit uses, and an IR constant that is set to it, in bytes,
    /// last.
    pub extent: Slot,
    pub extent_bytes: Value,
    /// The most `CallInfo`s that a call in the unit needs.
    pub spare_frames: u32,
    /// The prototype of each closure that the unit allocates itself.
    pub fresh_closures: FxHashMap<Value, Proto>,
    /// The tables that are constants only because a method has always been called on them.
    pub sole_receivers: Vec<Table>,
    pub decided_test: Option<DecidedTest>,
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

    /// Runs `after` with the `top` that its side exits, which resume past the instruction, need.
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
