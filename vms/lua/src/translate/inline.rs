//! Which calls are inlined, and how.

use super::translator::{Destination, Translator};
use crate::abi::LUA_MULTRET;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::deopt::{Note, Top};
use crate::heap::Proto;
use crate::schema::*;
use crate::state::FunctionRecord;
use jitd_agent::Inlining;
use jitd_agent::ir::{Reason, Slot, Value};

/// No inlined frame ends past this slot.
const MAX_EXTENT: u32 = 256;

/// Why a call is not inlined.
#[derive(Clone, Copy)]
pub enum Refusal {
    Vararg,
    OpenList,
    LargeCallee,
    /// The call is rare or recursive, the unit is full, or the like.
    Needless,
}

impl Translator<'_, '_> {
    pub fn can_inline(&self, i: Instruction, callee: Proto) -> bool {
        self.refusal_of_call(i, callee).is_none()
    }

    pub fn refusal_of_call(&self, i: Instruction, callee: Proto) -> Option<Refusal> {
        let (call, current) = (self.describe_call(i), self.current());
        let has_fixed_results = match i.op {
            Opcode::TailCall => !current.proto.is_vararg(),
            _ => current.next_top != Top::Dynamic,
        };
        let has_fixed_frames = matches!(call.end, Top::At(_)) && has_fixed_results;
        self.refusal_of_frame(call.function, callee)
            .or((!has_fixed_frames).then_some(Refusal::OpenList))
    }

    /// Whether a call with fixed arguments and results is worth inlining, with its frame at `slot`.
    pub fn fits_inline(&self, slot: Slot, callee: Proto) -> bool {
        self.refusal_of_frame(slot, callee).is_none()
    }

    fn refusal_of_frame(&self, slot: Slot, callee: Proto) -> Option<Refusal> {
        let Some(record) = FunctionRecord::of(callee) else { return Some(Refusal::Needless) };
        let (profile, inlining) =
            (record.function.profile(), self.b.should_inline(&record.function));
        // An inlined tail call must go only to Lua functions or only to C: see
        // `call_through_runtime`.
        let is_plain_tail_call = |pc: usize| {
            let kinds = &profile[pc].operands[0];
            kinds.is_empty()
                || kinds.kinds().is_some_and(|kinds| {
                    kinds == FUNCTION.into() || kinds.is_within(FUNCTIONS - FUNCTION)
                })
        };
        let mut tail_calls =
            (0..profile.len()).filter(|&pc| callee.instruction(pc as u32).op == Opcode::TailCall);
        let mut is_possible = || {
            profile[0].runs() > 0
                && tail_calls.all(is_plain_tail_call)
                && self.current().base.0 + slot.0 + callee.end_slot().0 <= MAX_EXTENT
        };
        let refusals = [
            (callee.is_vararg(), Refusal::Vararg),
            (inlining == Inlining::CalleeTooLarge, Refusal::LargeCallee),
            (inlining != Inlining::Inline || !is_possible(), Refusal::Needless),
            (!self.b.may_speculate(Reason::Arity), Refusal::OpenList),
        ];
        refusals.into_iter().find_map(|(applies, refusal)| applies.then_some(refusal))
    }

    /// Inlines the call `i`. For `__call`, `before` has the metamethod, which precedes the callee.
    pub fn inline(&mut self, i: Instruction, callee: Proto, before: &[Value]) {
        let (call, caller) = (self.prepare_call(i), self.current().note);
        let Top::At(end) = call.end else { return };
        let frame = [before, &self.get_slots(call.function, end)].concat();

        if i.op == Opcode::TailCall {
            self.set_frame(FUNCTION_SLOT, callee, frame);
            self.set_note(Note { has_tail_called: true, ..caller });
            let destination = self.current().destination;
            self.activate(callee, FUNCTION_SLOT, 0, caller.of_tail_callee(), destination);
            self.finish_inlined();
            return self.set_note(caller);
        }
        let count = match self.current().next_top {
            Top::At(end) if call.results == LUA_MULTRET => end.0 - call.function.0,
            _ => call.results as u32,
        };
        let note = Note { results: call.results, ..Note::default() };
        if let Some(results) = self.inline_frame(call.function, callee, frame, note, count) {
            self.set_slots(call.function, &results);
            self.continue_with_results(i, call);
        }
    }

    /// Translates `callee` in a frame at `first`, which `frame` fills with the function and its
    /// arguments. Returns `count` results, or none if no path returns.
    pub fn inline_frame(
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
        let results = self.b.bind(label)?.to_vec();
        self.trace_return();
        Some(results)
    }

    fn set_frame(&mut self, first: Slot, callee: Proto, mut frame: Vec<Value>) {
        frame.resize(1 + callee.parameter_count() as usize, self.b.singleton(NIL));
        self.set_slots(first, &frame);
    }

    fn finish_inlined(&mut self) {
        self.trace_pc(0);
        self.walk();
        self.activations.pop();
        self.b.pop_frame();
    }
}
