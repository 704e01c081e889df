//! Which calls are inlined, and how.

use super::translator::{Activation, Destination, Translator};
use crate::abi::LUA_MULTRET;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::deopt::{Note, Top};
use crate::flow::MAX_OPEN_RESULTS;
use crate::heap::Proto;
use crate::schema::*;
use crate::state::FunctionRecord;
use jitd_agent::build::Label;
use jitd_agent::ir::{Reason, Slot, Value};
use jitd_agent::{Function, Inlining, Request};

/// No inlined frame ends past this slot.
const MAX_EXTENT: u32 = 256;

/// Why a call is not inlined.
#[derive(Clone, Copy)]
pub enum Refusal {
    ManyVarargs,
    OpenList,
    LargeCallee,
    /// The call is rare or recursive, the unit is full, or the like.
    Needless,
}

/// How far `VARARGPREP` moves a frame up, if the function and its arguments are `length` values.
fn vararg_shift(callee: Proto, length: u32) -> u32 {
    if callee.is_vararg() { length.max(1 + callee.parameter_count()) } else { 0 }
}

type Policy<'vm> = fn(&Request<'vm>, &Function) -> Inlining;

impl<'vm> Translator<'_, 'vm> {
    pub fn can_inline(&self, i: Instruction, callee: Proto) -> bool {
        self.refusal_of_call(i, callee, 0).is_none()
    }

    /// Whether a short way through the callee can be inlined, whatever the size of the rest.
    pub fn can_inline_part(&self, i: Instruction, callee: Proto) -> bool {
        let Top::At(end) = self.describe_call(i).end else { return false };
        let (length, policy) = (end.0 - i.ra().0, Request::should_inline_part);
        i.op == Opcode::Call
            && self.current().next_top != Top::Dynamic
            && self.refusal_by(policy, i.ra(), length, callee).is_none()
    }

    /// A `__call` metamethod has one argument `added` to those of the instruction.
    pub fn refusal_of_call(&self, i: Instruction, callee: Proto, added: u32) -> Option<Refusal> {
        let (call, current) = (self.describe_call(i), self.current());
        let Top::At(end) = call.end else { return Some(Refusal::OpenList) };
        let refusal = self.refusal_of_frame(call.function, end.0 - call.function.0 + added, callee);
        if i.op != Opcode::TailCall {
            return refusal.or((current.next_top == Top::Dynamic).then_some(Refusal::OpenList));
        }
        let is_possible = match current.destination {
            // The unit's own `CallInfo` would have to move.
            Destination::Caller => !current.proto.is_vararg() && !callee.is_vararg(),
            // A vararg function's frame ends before its callee's starts, so nothing else would end a recursion.
            Destination::Inlined { .. } => {
                !(current.proto.is_vararg() && callee.is_vararg() && current.note.is_tail_called)
            }
        };
        refusal.or((!is_possible).then_some(Refusal::Needless))
    }

    /// Whether a call with fixed results is worth inlining, with `length` values from `slot` on: the
    /// function and its arguments.
    pub fn fits_inline(&self, slot: Slot, length: u32, callee: Proto) -> bool {
        self.refusal_of_frame(slot, length, callee).is_none()
    }

    fn refusal_of_frame(&self, slot: Slot, length: u32, callee: Proto) -> Option<Refusal> {
        self.refusal_by(Request::should_inline, slot, length, callee)
    }

    fn refusal_by(
        &self,
        policy: Policy<'vm>,
        slot: Slot,
        length: u32,
        callee: Proto,
    ) -> Option<Refusal> {
        let Some(record) = FunctionRecord::of(callee) else { return Some(Refusal::Needless) };
        let shift = vararg_shift(callee, length);
        let (profile, inlining) = (record.function.profile(), policy(self.b, &record.function));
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
            profile[callee.start_of_body() as usize].runs() > 0
                && !(callee.is_vararg() && self.jit.global.is_metered())
                && tail_calls.all(is_plain_tail_call)
                && self.current().base.0 + slot.0 + shift + callee.end_slot().0 <= MAX_EXTENT
        };
        let most_shift =
            Note::MAX_VARARG_SHIFT.min(1 + callee.parameter_count() + MAX_OPEN_RESULTS);
        let refusals = [
            (shift > most_shift, Refusal::ManyVarargs),
            (inlining == Inlining::CalleeTooLarge, Refusal::LargeCallee),
            (inlining != Inlining::Inline || !is_possible(), Refusal::Needless),
            (!self.b.may_speculate(Reason::Arity), Refusal::OpenList),
        ];
        refusals.into_iter().find_map(|(applies, refusal)| applies.then_some(refusal))
    }

    /// Inlines the call `i`. For `__call`, `before` has the metamethod, which precedes the callee.
    pub fn inline(&mut self, i: Instruction, callee: Proto, before: &[Value]) {
        let call = self.prepare_call(i);
        let Top::At(end) = call.end else { return };
        let frame = [before, &self.get_slots(call.function, end)].concat();

        if i.op == Opcode::TailCall {
            return self.inline_tail_call(callee, frame);
        }
        let count = match self.current().next_top {
            Top::At(end) if call.results == LUA_MULTRET => end.0 - call.function.0,
            _ => call.results as u32,
        };
        let note = Note { results: call.results, ..Note::default() };
        if let Some(results) = self.inline_frame(call.function, callee, frame, note, count) {
            self.b.forget_from(call.function);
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
        let destination = Destination::Inlined { label, count };
        let raises = self.translate_inlined(first, callee, frame, note, destination);
        self.pass_on_errors(raises);
        let results = self.b.bind(label)?.to_vec();
        self.trace_return();
        Some(results)
    }

    fn inline_tail_call(&mut self, callee: Proto, frame: Vec<Value>) {
        let Activation { note, destination, .. } = *self.current();
        if note.vararg_shift != 0 {
            // The callee's frame will start below this one.
            let label = self.b.label();
            self.current_mut().tail_calls.push((label, callee));
            self.b.forget_from(FUNCTION_SLOT);
            return self.b.goto(label, &frame);
        }
        self.set_note(Note { has_tail_called: true, ..note });
        let raises = self.translate_inlined(
            FUNCTION_SLOT,
            callee,
            frame,
            note.of_tail_callee(),
            destination,
        );
        self.pass_on_errors(raises);
        self.set_note(note);
    }

    /// Translates an inlined function to its end, which ends the current path. Returns the labels to which it
    /// sends errors.
    pub fn translate_inlined(
        &mut self,
        first: Slot,
        callee: Proto,
        mut frame: Vec<Value>,
        note: Note,
        destination: Destination,
    ) -> Vec<Label> {
        let (fixed, nil) = (1 + callee.parameter_count() as usize, self.b.singleton(NIL));
        let vararg_shift = vararg_shift(callee, frame.len() as u32);
        if callee.is_vararg() {
            // The parameters move above the arguments, and leave nils behind.
            frame.resize(vararg_shift as usize, nil);
            frame.extend_from_within(..fixed);
            frame[1..fixed].fill(nil);
        } else {
            frame.resize(fixed, nil);
        }
        self.set_slots(first, &frame);
        let (base, pc) = (first + vararg_shift, callee.start_of_body());
        self.activate(callee, base, pc, Note { vararg_shift, ..note }, destination);
        self.trace_pc(0);
        self.walk();
        let Activation { raises, tail_calls, .. } =
            self.activations.pop().expect("it has just been activated");
        self.b.pop_frame();

        let mut raises = Vec::from_iter(raises);
        for (label, callee) in tail_calls {
            if let Some(frame) = self.b.bind(label).map(|values| values.to_vec()) {
                let note = note.of_tail_callee();
                self.b.forget_from(first);
                raises.extend(self.translate_inlined(first, callee, frame, note, destination));
            }
        }
        raises
    }
}
