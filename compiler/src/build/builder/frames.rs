//! Starting and ending frames.

use super::Builder;
use crate::build::flow::{Flow, Step};
use crate::build::frames::FrameSpec;
use crate::build::hooks::Storage;
use crate::build::walk::Walk;
use crate::ir::*;
use std::rc::Rc;

impl Builder {
    /// Starts the outermost frame, or an inlined one whose arguments are already in their slots.
    #[doc(hidden)]
    pub fn push_frame(&mut self, spec: FrameSpec) {
        if self.frames.is_empty() {
            self.emitter.graph_mut().reserve_usual();
        }
        // A state of the current frame would be left from an earlier inlined call.
        self.path.states.forget_callers_from(self.frames.callers());
        let pc = spec.pc;
        self.emitter.set_site(spec.site());
        self.walks.push(Walk::new(spec.flow.clone(), pc));
        self.frames.push(spec, &self.path.slots);
        if self.check_pc("push_frame", pc) {
            self.resume_at(pc);
        } else {
            self.frames.set_pc(0);
        }
    }

    /// Returns to the instruction that made an inlined call, which can no longer exit.
    /// The callee's returns go to a label that the host binds next.
    #[doc(hidden)]
    pub fn pop_frame(&mut self) {
        self.walks.pop();
        if let Some(call) = self.frames.pop() {
            self.emitter.set_site(call);
        }
    }

    /// The base, the pc and the note of each frame, outermost first.
    #[doc(hidden)]
    pub fn frame_positions(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Slot, Pc, u32)> + ExactSizeIterator {
        self.frames.positions()
    }

    /// The address of the outermost frame's slot 0. It starts as the unit's argument.
    pub fn frame_base(&self) -> Value {
        self.path.slots.base()
    }

    /// Sets the address of the outermost frame's slot 0. Call it at the start if that is not the
    /// unit's argument, and after a call that may have moved the guest's stack.
    pub fn set_frame_base(&mut self, base: Value) {
        self.path.slots.set_base(base);
    }

    /// Sets the current frame's note: a word of the host's own, which an exit hands back with the
    /// frame. It applies to the frame states that are captured from now on, until it is set again.
    pub fn set_note(&mut self, note: u32) {
        self.ensure_frame("set_note");
        self.frames.set_note(note);
    }

    /// Has the host store the current frame's slots, for a frame that is not an array of values.
    pub fn set_storage(&mut self, storage: Rc<dyn Storage>) {
        self.ensure_frame("set_storage");
        self.frames.set_storage(storage);
    }

    /// Reports a misuse of `call` if there is no frame. An empty frame then absorbs whatever the
    /// host goes on to do.
    fn ensure_frame(&mut self, call: &str) {
        if self.frames.is_empty() {
            self.misuse(
                call,
                "no frame has been started; do this inside `translate`, or after `push_frame`",
            );
            self.push_frame(FrameSpec {
                function: FunctionRef::default(),
                flow: Flow::new(&[Step::new()]).into(),
                base: Slot(0),
                pc: 0,
                slot_kinds: KindSet::EMPTY,
                shared_class: AliasClass::FRAME,
            });
        }
    }

    pub(super) fn frame(&mut self) -> &FrameSpec {
        self.frame_for("push_frame")
    }

    /// The current frame. If there is none, the error names `call`.
    pub(super) fn frame_for(&mut self, call: &str) -> &FrameSpec {
        self.ensure_frame(call);
        self.frames.current()
    }

    /// The walk of the current frame.
    pub(super) fn walk(&mut self) -> &mut Walk {
        self.ensure_frame("push_frame");
        &mut self.walks[self.frames.callers()]
    }

    /// Returns whether the current function has an instruction at `pc`, and reports a misuse if
    /// not.
    pub(super) fn check_pc(&mut self, call: &str, pc: Pc) -> bool {
        let length = self.frame_for(call).flow.length();
        if pc >= length {
            self.misuse(call, format!("there is no pc {pc} among {length} instructions; end the last one with a return or a jump"));
        }
        pc < length
    }
}
