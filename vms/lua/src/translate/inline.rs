//! Which calls are inlined, and how.

use super::Translator;
use super::returns::Destination;
use crate::abi::MULTRET;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::heap::Proto;
use crate::note::{Note, Top};
use crate::prototype::Prototype;
use crate::schema::*;

const MAX_DEPTH: usize = 6;
/// No inlined frame ends past this slot.
const MAX_EXTENT: u32 = 256;
/// In instructions. A tiny function costs less inline than its call does.
const TINY_CALLEE: usize = 16;
const MAX_CALLEE: usize = 120;
/// In nodes: past the first only tiny functions are inlined, and past the second none.
const BUDGET: usize = 2_500;
const BUDGET_FOR_TINY: usize = 6_000;

impl Translator<'_, '_> {
    pub(super) fn can_inline(&self, i: Instruction, callee: Proto) -> bool {
        let (call, current) = (self.describe_call(i), self.current());
        let Some(profile) = Prototype::of(callee).map(|record| record.function.profile()) else {
            return false;
        };
        let size = callee.code().len();
        let fits = size <= MAX_CALLEE
            && self.b.size() < if size <= TINY_CALLEE { BUDGET_FOR_TINY } else { BUDGET }
            && self.activations.len() < MAX_DEPTH
            && current.base.0 + call.function.0 + callee.end_slot().0 <= MAX_EXTENT;
        let has_fixed_frames = matches!(call.end, Top::At(_))
            && !callee.is_vararg()
            && if i.op == Opcode::TailCall {
                !current.proto.is_vararg()
            } else {
                current.next_top != Top::Dynamic
            };
        let is_recursive = self.activations.iter().any(|activation| activation.proto == callee);
        // See `call_through_runtime`.
        let has_plain_tail_calls = (0..size)
            .filter(|&pc| callee.instruction(pc as u32).op == Opcode::TailCall)
            .all(|pc| {
                let kinds = &profile[pc].operands[0];
                kinds.is_empty()
                    || kinds.kinds().is_some_and(|kinds| {
                        kinds == FUNCTION.into() || kinds.is_within(FUNCTIONS - FUNCTION)
                    })
            });
        let may_inline = self.b.may_inline() && self.may_speculate(jitd_agent::ir::Reason::Arity);
        fits && has_fixed_frames
            && !is_recursive
            && profile[0].runs() > 0
            && has_plain_tail_calls
            && may_inline
    }

    pub(super) fn inline(&mut self, i: Instruction, callee: Proto) {
        let (call, caller) = (self.prepare_call(i), self.current().note);
        let Top::At(end) = call.end else { return };
        let mut frame = self.get_slots(call.function, end);
        frame.resize(1 + callee.parameter_count() as usize, self.b.singleton(NIL));

        if i.op == Opcode::TailCall {
            self.set_slots(FUNCTION_SLOT, &frame);
            self.set_note(Note { is_gone: true, ..caller });
            let note = Note { results: caller.results, is_tail_called: true, ..Note::default() };
            self.activate(callee, FUNCTION_SLOT, 0, note, self.current().destination);
            self.finish_inlined();
            return self.set_note(caller);
        }
        let count = match self.current().next_top {
            Top::At(end) if call.results == MULTRET => end.0 - call.function.0,
            _ => call.results as u32,
        };
        let label = self.b.label();
        self.set_slots(call.function, &frame);
        self.activate(
            callee,
            call.function,
            0,
            Note { results: call.results, ..Note::default() },
            Destination::Inlined { label, count },
        );
        self.finish_inlined();
        if let Some(results) = self.b.bind(label) {
            self.set_slots(call.function, &results);
            self.continue_with_results(i, call);
        }
    }

    fn finish_inlined(&mut self) {
        self.walk();
        self.activations.pop();
        self.b.pop_frame();
    }
}
