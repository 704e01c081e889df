//! The frames of a translation, and what each instruction may speculate on.

use crate::build::{Flow, Label, Otherwise};
use crate::ir::{AliasClass, KindSet, Pc, Reason, Slot};
use crate::tiering::policy::FAILURES_TO_GIVE_UP;
use crate::{FrameState, Function, Request, SiteProfile};
use jitd_compiler::build::FrameSpec as BuilderFrame;
use std::rc::Rc;

/// A frame that the host is about to translate.
#[derive(Clone)]
pub struct FrameSpec {
    pub(crate) function: Function,
    pub(crate) flow: Rc<Flow>,
    base: Slot,
    pc: Option<Pc>,
    slot_kinds: Option<KindSet>,
    shared_class: AliasClass,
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

    /// Gives [`Request::translate`] a routine that interprets one instruction, for its general case.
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

pub(crate) struct Activation {
    pub spec: FrameSpec,
    general_case: Option<Label>,
    /// Set for the frames of [`Request::translate`].
    pub returns: Option<Label>,
}

impl Request<'_> {
    /// Starts the unit's own frame, or an inlined one whose arguments are in their slots. The host
    /// then takes each [`next_instruction`](crate::build::Builder::next_instruction) and ends with
    /// [`Request::pop_frame`]. [`Request::translate`] does all three.
    pub fn push_frame(&mut self, spec: FrameSpec) {
        let pc = spec.pc.unwrap_or(if self.frames.is_empty() { self.entry_pc() } else { 0 });
        let frame = BuilderFrame {
            function: self.function(&spec.function),
            flow: spec.flow.clone(),
            base: spec.base,
            pc,
            slot_kinds: spec.slot_kinds.unwrap_or(self.any_kind()),
            shared_class: spec.shared_class,
        };
        self.builder.push_frame(frame);
        let (steps, lines) = (spec.flow.length(), spec.function.profile().len());
        if steps as usize != lines {
            let problem = format!("the flow has {steps} instructions, and the function {lines}");
            self.misuse("push_frame", problem);
        }
        self.frames.push(Activation { spec, general_case: None, returns: None });
    }

    /// Returns to the instruction that made an inlined call, which can no longer exit. The callee's
    /// returns have gone to a label, which the host binds next.
    pub fn pop_frame(&mut self) {
        self.builder.pop_frame();
        self.frames.pop();
    }

    /// How many frames wait on an inlined call: 0 in the unit's own.
    pub fn depth(&self) -> usize {
        self.frames.len().saturating_sub(1)
    }

    /// The unit's own frame, and then each inlined one, as an exit here would list them. A routine that
    /// walks the stack has to be told of them.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = FrameState> {
        let frames = self.frames.iter().zip(self.builder.frame_positions());
        frames.map(|(frame, (base, pc, note))| FrameState {
            token: frame.spec.function.token(),
            pc,
            base,
            note,
        })
    }

    /// The function of the current frame.
    pub fn current_function(&self) -> &Function {
        self.frames.last().map_or(self.entry_function(), |frame| &frame.spec.function)
    }

    /// What the interpreter has seen at the current instruction.
    pub fn profile(&self) -> &SiteProfile {
        let sites = self.current_function().profile();
        sites.get(self.site().pc as usize).unwrap_or(&self.no_profile)
    }

    /// Whether the current instruction may exit for `reason`. If not, such exits have cost too many
    /// compiles, and it must handle every case. Asking makes recompiles converge.
    pub fn may_speculate(&self, reason: Reason) -> bool {
        let failures = self.current_function().failures(self.site().pc, reason, self.started);
        !self.is_cautious && !self.is_penalized(&failures, FAILURES_TO_GIVE_UP)
    }

    /// Where the current instruction goes with whatever its fast paths do not handle. A path that
    /// goes there must not have changed anything.
    pub fn general_case(&mut self) -> Label {
        let known = self.frames.last().and_then(|frame| frame.general_case);
        let label = known.unwrap_or_else(|| self.label());
        self.frames.last_mut().map_or(label, |frame| *frame.general_case.insert(label))
    }

    /// Ends the current path with a jump to the [general case](Request::general_case).
    pub fn fall_back(&mut self) {
        let label = self.general_case();
        self.goto(label, &[]);
    }

    /// What a guard should do when it fails: exit while the instruction
    /// [may speculate](Request::may_speculate), and after that go to its general case.
    pub fn otherwise(&mut self, reason: Reason) -> Otherwise {
        match self.may_speculate(reason) {
            true => Otherwise::Exit(reason),
            false => Otherwise::Cold(self.general_case()),
        }
    }

    /// Whether the current instruction has asked for its general case so far.
    pub fn has_general_case(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.general_case.is_some())
    }

    /// For a host that takes the instructions itself, once the fast paths have ended. Returns whether
    /// any went to the general case, which the host must then emit.
    pub fn bind_general_case(&mut self) -> bool {
        let label = self.frames.last_mut().and_then(|frame| frame.general_case.take());
        label.is_some_and(|label| self.bind(label).is_some())
    }
}
