//! The interpreter's frames as a loud call sees them.
//!
//! Inlined frames lie on the data stack above the unit's own, and are linked to the thread for
//! the length of such a call, or else only for [`super::samplers`]. Their locals are borrowed, and their stacks look empty.

use super::flow;
use super::frame_place::FramePlace;
use super::schema::{OBJECT, at, private};
use super::translator::{Activation, Translator};
use crate::abi;
use crate::cpython::{Dict, runtime};
use crate::jit::Record;
use jitd_agent::build::{FrameSpec, Otherwise};
use jitd_agent::ir::{Op, Pc, Reason, Slot, Value};
use std::rc::Rc;

impl<'a> Translator<'a, '_> {
    /// The place for the frame of a call from the current one.
    pub fn place_for(&mut self, record: &Record) -> Rc<FramePlace> {
        let (code, caller) = (record.code, self.current().place.clone());
        let symbol = self.b.object(code.address(), || code.describe());
        let place = caller.for_callee(code, self.b.address_of(symbol));
        // The interpreter keeps a word free after each frame.
        self.stack_words = self.stack_words.max(place.end + 1);
        self.depth = self.depth.max(self.activations.len() as u32);
        self.b.assume(record.strategy_assumption());
        place
    }

    pub fn activate(
        &mut self,
        record: &'a Record,
        place: Rc<FramePlace>,
        base: Slot,
        pc: Pc,
        namespaces: Option<([Dict; 2], bool)>,
    ) {
        let analysis = record.analysis().expect("only code with details is translated");
        record.refresh_events();
        self.b.assume(record.strategy_assumption());
        let flow = Rc::new(flow::analyze(record, analysis));
        let spec = FrameSpec::new(&analysis.function, &flow);
        self.b.push_frame(spec.based_at(base).starting_at(pc).holding(OBJECT));
        self.b.set_storage(place.clone());
        let (i, (dropped, returns)) = (analysis.bytecode.at(pc), Default::default());
        self.activations.push(Activation {
            record,
            analysis,
            place,
            function: None,
            namespaces,
            flow,
            pc,
            i,
            dropped,
            returns,
        });
    }

    /// Makes a loud call, with a frame for the callee if it is compiled code. The path must go on
    /// through [`Translator::go_on_after_loud_call`].
    pub fn call_reentrant(
        &mut self,
        callee: Option<&FramePlace>,
        call: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        self.b.write_out();
        self.b.protect();
        for Activation { place, i, .. } in &self.activations {
            place.write_position(self.b, i.offset);
        }
        let current = self.current().place.clone();
        let added = (self.activations.len() - 1 + usize::from(callee.is_some())) as i64;
        if added != 0 {
            let innermost = callee.unwrap_or(&current);
            let frame = innermost.address(self.b);
            self.b.store(self.thread, private(abi::THREAD_FRAME), frame);
            self.claim_data_stack(innermost.end, added);
        }
        let pushed = self.activations[1..].iter().map(|it| &*it.place).chain(callee);
        let borrowed: Vec<_> = pushed.map(|place| place.code_address).collect();
        let result = self.keeping_code_alive(&borrowed, call);
        if added != 0 {
            self.link_published_frame();
            self.claim_data_stack(0, -added);
        }
        self.forget_changeable_classes();
        result
    }

    /// Has the thread's data stack end so many words into the area, with so many more frames on it.
    fn claim_data_stack(&mut self, words: u32, frames: i64) {
        let top = self.current().place.clone().word(self.b, words);
        self.b.store(self.thread, private(abi::THREAD_DATA_TOP), top);
        let left = self.b.load(self.thread, at::RECURSION_LEFT);
        let left = self.b.op_int(Op::Iadd, left, -frames);
        self.b.store(self.thread, at::RECURSION_LEFT, left);
    }

    /// Zero, but for the bits of what is pending, while no tool has asked for events.
    fn pending_work(&mut self) -> Value {
        let breaker = self.b.load(self.thread, private(abi::THREAD_EVAL_BREAKER));
        // SAFETY: the GIL guards it.
        self.b.op_int(Op::Ixor, breaker, unsafe { runtime::jitd_version } as i64)
    }

    pub fn has_nothing_pending(&mut self) -> Value {
        let pending_work = self.pending_work();
        self.b.op_int(Op::Ieq, pending_work, 0)
    }

    /// For signals, other threads and the collector.
    pub fn poll(&mut self) {
        let is_idle = self.has_nothing_pending();
        self.b.require(is_idle, Otherwise::Exit(Reason::Interrupt));
    }

    /// Exits if the call raised, started a tool, or got hold of a frame whose locals it might change.
    pub fn guard_after_call(&mut self, pc: Pc) {
        self.order_releases();
        self.b.resume_at(pc);
        let exception = self.b.load(self.thread, private(abi::THREAD_EXCEPTION));
        let mut trouble = self.pending_work();
        trouble = self.b.op(Op::Ior, &[trouble, exception]);
        for Activation { place, .. } in &self.activations[usize::from(self.needs_real_frame)..] {
            let frame_object = place.read(self.b, abi::FRAME_OBJECT);
            trouble = self.b.op(Op::Ior, &[trouble, frame_object]);
        }
        let may_continue = self.b.op_int(Op::Ult, trouble, abi::EVENTS_MASK + 1);
        self.b.require(may_continue, Otherwise::Exit(Reason::Watched));
    }

    pub fn continue_after_call(&mut self, pc: Pc) {
        self.guard_after_call(pc);
        self.go_to(pc);
    }
}
