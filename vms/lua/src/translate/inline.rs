//! Which calls are inlined, and how.

use super::Translator;
use super::returns::Destination;
use crate::abi::MULTRET;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::heap::Proto;
use crate::note::{Note, Top};
use crate::prototype::Prototype;
use crate::schema::*;
use jitd_agent::ir::{Reason, Slot, Value};

const MAX_DEPTH: usize = 6;
/// No inlined frame ends past this slot.
const MAX_EXTENT: u32 = 256;
/// In instructions. A tiny function costs less inline than its call does.
const TINY_CALLEE: usize = 16;
const MAX_CALLEE: usize = 120;
/// In nodes: past the first only tiny functions are inlined, and past the second none.
const BUDGET: usize = 2_500;
const BUDGET_FOR_TINY: usize = 6_000;
/// A recursive function is in one chain of frames at most so often, and only in a small unit.
const MAX_COPIES: usize = 2;
const BUDGET_FOR_RECURSION: usize = 1_500;

impl Translator<'_, '_> {
    pub(super) fn can_inline(&self, i: Instruction, callee: Proto) -> bool {
        let (call, current) = (self.describe_call(i), self.current());
        let has_fixed_frames = matches!(call.end, Top::At(_))
            && if i.op == Opcode::TailCall {
                !current.proto.is_vararg()
            } else {
                current.next_top != Top::Dynamic
            };
        has_fixed_frames && self.fits_inline(call.function, callee)
    }

    /// Whether a call with fixed arguments and results is worth inlining, with its frame at `slot`.
    pub(super) fn fits_inline(&self, slot: Slot, callee: Proto) -> bool {
        let Some(profile) = Prototype::of(callee).map(|record| record.function.profile()) else {
            return false;
        };
        let size = callee.code().len();
        let copies =
            self.activations.iter().filter(|activation| activation.proto == callee).count();
        let budget = match size {
            _ if copies > 0 => BUDGET_FOR_RECURSION,
            ..=TINY_CALLEE => BUDGET_FOR_TINY,
            _ => BUDGET,
        };
        // See `call_through_runtime`.
        let is_plain_tail_call = |pc: usize| {
            let kinds = &profile[pc].operands[0];
            kinds.is_empty()
                || kinds.kinds().is_some_and(|kinds| {
                    kinds == FUNCTION.into() || kinds.is_within(FUNCTIONS - FUNCTION)
                })
        };
        size <= MAX_CALLEE
            && self.b.size() < budget
            && copies < MAX_COPIES
            && self.activations.len() < MAX_DEPTH
            && self.current().base.0 + slot.0 + callee.end_slot().0 <= MAX_EXTENT
            && !callee.is_vararg()
            && profile[0].runs() > 0
            && self.b.may_inline()
            && self.may_speculate(Reason::Arity)
            && (0..size)
                .filter(|&pc| callee.instruction(pc as u32).op == Opcode::TailCall)
                .all(is_plain_tail_call)
    }

    /// `before` comes in front of the called value and its arguments.
    pub(super) fn inline(&mut self, i: Instruction, callee: Proto, before: &[Value]) {
        let (call, caller) = (self.prepare_call(i), self.current().note);
        let Top::At(end) = call.end else { return };
        let frame = [before, &self.get_slots(call.function, end)].concat();

        if i.op == Opcode::TailCall {
            self.set_frame(FUNCTION_SLOT, callee, frame);
            self.set_note(Note { is_gone: true, ..caller });
            self.activate(
                callee,
                FUNCTION_SLOT,
                0,
                caller.of_tail_callee(),
                self.current().destination,
            );
            self.finish_inlined();
            return self.set_note(caller);
        }
        let count = match self.current().next_top {
            Top::At(end) if call.results == MULTRET => end.0 - call.function.0,
            _ => call.results as u32,
        };
        let note = Note { results: call.results, ..Note::default() };
        if let Some(results) = self.inline_frame(call.function, callee, frame, note, count) {
            self.set_slots(call.function, &results);
            self.continue_with_results(i, call);
        }
    }

    /// `frame` has the function and its arguments. Gives `count` results, unless it never returns.
    pub(super) fn inline_frame(
        &mut self,
        first: Slot,
        callee: Proto,
        frame: Vec<Value>,
        note: Note,
        count: u32,
    ) -> Option<Vec<Value>> {
        let label = self.b.label();
        self.set_frame(first, callee, frame);
        self.activate(callee, first, 0, note, Destination::Inlined { label, count });
        self.finish_inlined();
        self.b.bind(label).map(|results| results.to_vec())
    }

    fn set_frame(&mut self, first: Slot, callee: Proto, mut frame: Vec<Value>) {
        frame.resize(1 + callee.parameter_count() as usize, self.b.singleton(NIL));
        self.set_slots(first, &frame);
    }

    fn finish_inlined(&mut self) {
        self.walk();
        self.activations.pop();
        self.b.pop_frame();
    }
}
