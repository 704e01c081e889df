//! Reentrant calls, and the interpreter's frames as those see them.
//!
//! Guest code can walk the frames, so before such a call each inlined function gets a real one on the
//! data stack, which is linked to the thread until the call returns. Its locals are borrowed from the
//! slots, and its stack looks empty.
//!
//! That is safe only while nobody writes to such a frame. Python code can do so only through a frame
//! object, so one guard after the call exits if a frame has got one, an exception is pending, or a tool
//! has asked for events.

use super::consumers::{Consumer, Step};
use super::flow::{self, Role};
use super::frame_place::FramePlace;
use super::prelude::*;
use super::schema::OBJECT;
use super::translator::Activation;
use crate::abi;
use crate::jit::{FrameNote, Record};
use jitd_agent::build::FrameSpec;
use std::rc::Rc;

impl<'a> Translator<'a, '_> {
    /// The place for the frame of a call from the current one.
    pub fn place_for(&mut self, record: &Record) -> Rc<FramePlace> {
        let (code, caller) = (record.code, self.place());
        let symbol = self.b.object(code.address(), || code.describe());
        let place = caller.for_callee(code, self.b.address_of(symbol));
        // The interpreter keeps a word free after each frame.
        self.stack_words = self.stack_words.max(place.end + 1);
        self.depth = self.depth.max(self.activations.len() as u32);
        self.b.assume(record.strategy_assumption());
        place
    }

    /// Starts to translate a function at `pc`, with its slots from `base` on.
    pub fn activate(
        &mut self,
        record: &'a Record,
        place: Rc<FramePlace>,
        base: Slot,
        pc: Pc,
        namespaces: Option<([Dict; 2], bool)>,
        consumer: Option<Consumer>,
    ) {
        let analysis = record.analysis().expect("only analyzed code is translated");
        record.refresh_events();
        self.b.assume(record.strategy_assumption());
        let role = match consumer {
            _ if self.activations.is_empty() => Role::Outermost,
            Some(consumer) if consumer.step != Step::Pass => Role::Drained,
            _ => Role::Inlined,
        };
        let flow = Rc::new(flow::analyze(record, analysis, role));
        let spec = FrameSpec::new(&analysis.function, &flow);
        self.b.push_frame(spec.based_at(base).starting_at(pc).holding(OBJECT));
        self.b.set_storage(place.clone());
        let (i, (dropped, returns, unwindings)) = (analysis.bytecode.at(pc), Default::default());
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
            sequel: None,
            consumer,
            returns,
            yields: Vec::new(),
            unwindings,
        });
    }

    /// Makes a reentrant call, with a frame for the callee if that is compiled code. The path must go on
    /// through [`Translator::continue_after_call`].
    pub fn call_reentrant(
        &mut self,
        callee: Option<&FramePlace>,
        call: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        self.b.write_out();
        self.b.protect();
        self.current_mut().dropped.follows_call = true;
        for Activation { place, i, .. } in &self.activations {
            place.write_position(self.b, i.offset);
            place.link_if_fused(self.b);
        }
        let current = self.place();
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
        let top = self.place().word(self.b, words);
        self.b.store(self.thread, private(abi::THREAD_DATA_TOP), top);
        let left = self.b.load(self.thread, at::RECURSION_LEFT);
        let left = self.b.op_int(Op::Iadd, left, -frames);
        self.b.store(self.thread, at::RECURSION_LEFT, left);
    }

    /// `eval_breaker` XOR the instrumentation version: not zero if the interpreter has work to do, and
    /// above `EVENTS_MASK` if a tool has asked for events.
    fn pending_work(&mut self) -> Value {
        let breaker = self.b.load(self.thread, private(abi::THREAD_EVAL_BREAKER));
        // SAFETY: the GIL guards it.
        self.b.op_int(Op::Ixor, breaker, unsafe { runtime::jitd_version } as i64)
    }

    /// Polls for signals, other threads, pending calls and the collector.
    pub fn require_nothing_pending(&mut self, otherwise: Otherwise) {
        let pending_work = self.pending_work();
        self.require_op(pending_work, Op::Ieq, 0, otherwise);
    }

    /// Sets the current frame's note for the exits from here on.
    pub fn set_note(&mut self, mut note: FrameNote) {
        note.set(FrameNote::REAL_FRAME, self.has_locals_in_memory());
        self.b.set_note((note | FrameNote::TAKEN).bits());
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
        self.require_op(trouble, Op::Ult, abi::EVENTS_MASK + 1, Otherwise::Exit(Reason::Watched));
    }

    pub fn continue_after_call(&mut self, pc: Pc) {
        self.guard_after_call(pc);
        self.go_to(pc);
    }
}
