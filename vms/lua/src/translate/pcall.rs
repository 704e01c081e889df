//! `pcall` and `xpcall`, and the errors that compiled code raises and catches by itself.
//!
//! A protected call costs a `setjmp`, and an error a `longjmp`. Neither is needed if its function is inlined and
//! makes no real call. A call of `error` is then a jump, out of one inlined frame after the other. Any other error
//! is a side exit, after which C protects the rest of the call: see `csrc/ljit_pcall.c`.
//!
//! Whether the function makes a real call shows only while it is translated. If it does, the site remembers that,
//! and the translation starts over.

use super::pacing::Allocation;
use super::translator::{Activation, Destination, Translator};
use crate::abi::LUA_MULTRET;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::deopt::{Note, Top};
use crate::heap::Proto;
use crate::profile::Seen;
use crate::runtime::builtins::Control;
use crate::runtime::{LOCATE, PCALL, XPCALL, YIELD};
use crate::schema::*;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{Reason, Value};

/// The slots of each function's own frame, which lie below the function that it calls.
const PCALL_SLOTS: u32 = 2;
const XPCALL_SLOTS: u32 = 4;

impl Translator<'_, '_> {
    /// Returns false, with nothing emitted, if the call needs no more than any call of a C function.
    pub fn control_function(&mut self, i: Instruction, function: Control) -> bool {
        match function {
            Control::Error => return self.raise_by_call(i),
            Control::Yield => self.call_yielding(i, &YIELD),
            Control::Pcall | Control::Xpcall if self.inline_pcall(i, function) => {}
            Control::Pcall => self.call_yielding(i, &PCALL),
            Control::Xpcall => self.call_yielding(i, &XPCALL),
        }
        true
    }

    /// The function that a protected call always has, and whether that is proven.
    fn protected_function(&self, value: Value) -> Option<(Proto, bool)> {
        let constant = self.known_object(value).and_then(|it| Some(it.as_closure()?.proto()));
        if let Some(proto) = constant.or(self.known_proto(value)) {
            return Some((proto, true));
        }
        self.site().targets.only().filter(|_| self.b.may_speculate(Reason::Target))?;
        Some((self.profiled_callees().next()?, false))
    }

    fn inline_pcall(&mut self, i: Instruction, function: Control) -> bool {
        let call = self.describe_call(i);
        let count = match self.current().next_top {
            _ if call.results != LUA_MULTRET => call.results as u32,
            Top::At(end) if i.op == Opcode::Call && end > call.function => end.0 - call.function.0,
            _ => return false,
        };
        let Top::At(end) = call.end else { return false };
        let (values, yes) = (self.get_slots(call.function, end), self.b.singleton(TRUE));
        let (own_slots, frame) = match (function, values.as_slice()) {
            (Control::Pcall, &[pcall, ref frame @ ..]) => (vec![pcall, yes], frame.to_vec()),
            (_, &[xpcall, callee, handler, ref arguments @ ..]) => {
                (vec![xpcall, callee, handler, yes], [&[callee], arguments].concat())
            }
            _ => return false,
        };
        let pcall_distance = own_slots.len() as u32;
        let first = call.function + pcall_distance;
        let callee = frame.first().and_then(|&callee| self.protected_function(callee));
        let Some((callee, is_proven)) = callee.filter(|&(callee, _)| {
            !self.saw(Seen::NEEDS_FRAMES)
                && self.protected().is_none()
                && !self.jit.global.is_metered()
                && self.fits_inline(first, frame.len() as u32, callee)
        }) else {
            return false;
        };

        let mut frame = frame;
        if !is_proven {
            let otherwise = Otherwise::Exit(Reason::Target);
            frame[0] = self.b.require_kind(frame[0], FUNCTION, otherwise);
            self.require_proto(frame[0], callee, otherwise);
        }
        if pcall_distance == XPCALL_SLOTS {
            let otherwise = self.b.otherwise(Reason::Type);
            self.b.require_kind(own_slots[2], FUNCTIONS, otherwise);
        }
        self.set_slots(call.function, &own_slots);
        let (label, results) = (self.b.label(), count.saturating_sub(1));
        let wanted = if call.results == LUA_MULTRET { LUA_MULTRET } else { results as i32 };
        let note = Note { results: wanted, pcall_distance, ..Note::default() };
        let destination = Destination::Inlined { label, count: results };
        let raises = self.translate_inlined(first, callee, frame, note, destination);

        if let Some(results) = self.b.bind(label).map(|values| values.to_vec()) {
            self.set_pcall_results(i, count, [&[yes], results.as_slice()].concat());
            self.continue_at(i.next());
        }
        for label in raises {
            self.catch(i, count, label);
        }
        true
    }

    fn set_pcall_results(&mut self, i: Instruction, count: u32, mut results: Vec<Value>) {
        results.resize(count as usize, self.b.singleton(NIL));
        self.b.forget_from(i.ra());
        self.set_slots(i.ra(), &results);
    }

    fn catch(&mut self, i: Instruction, count: u32, label: Label) {
        let Some(error) = self.b.bind(label).map(|values| values[0]) else { return };
        let (takes_all, no) = (i.c() == 0, self.b.singleton(FALSE));
        self.set_pcall_results(i, if takes_all { 2 } else { count }, vec![no, error]);
        self.with_top(if takes_all { Top::At(i.ra() + 2) } else { Top::Unused }, |this| {
            this.b.resume_at(i.next());
            if this.b.kinds(error).intersects(STRINGS) {
                this.collect_if_due(Allocation::Real);
            }
            if takes_all && count != 2 {
                this.b.exit(Reason::Arity);
            }
        });
        self.continue_at(i.next());
    }

    /// The depth of the function that an inlined `pcall` has called, if the current one runs inside that.
    fn protected(&self) -> Option<usize> {
        self.activations.iter().position(|it| it.note.pcall_distance != 0)
    }

    /// Whether an error here can be a jump. An `xpcall` has its handler to call first.
    fn can_raise(&self) -> bool {
        self.protected().is_some_and(|it| self.activations[it].note.pcall_distance == PCALL_SLOTS)
    }

    /// Frames are about to be written back, which cannot be done inside an inlined `pcall`.
    pub fn give_up_inlined_pcall(&mut self) {
        if let Some(depth) = self.protected().filter(|_| self.b.is_reachable()) {
            let Activation { record, instruction, .. } = self.activations[depth - 1];
            record.site(instruction.pc).record_flags(Seen::NEEDS_FRAMES.bits());
            self.b.start_over("a protected function makes a call");
        }
    }

    fn raise_by_call(&mut self, i: Instruction) -> bool {
        let Top::At(end) = self.describe_call(i).end else { return false };
        if !self.can_raise() {
            return false;
        }
        let (error, level) = match *self.get_slots(i.ra() + 1, end) {
            [error] => (error, Some(1)),
            [error, level] => (error, self.known_integer(level)),
            _ => return false,
        };
        let Some(position) = level.and_then(|level| self.position_at(level)) else { return false };
        self.raise_from(position, error);
        true
    }

    /// Raises the message of a call of `assert` where the condition is false, if it has been. Returns the condition.
    pub fn raise_if_assertion_fails(&mut self, condition: Value, rest: &[Value]) -> Value {
        let has_failed = self.likely_kinds(condition, 1).intersects(FALSY);
        let can_raise = has_failed && self.can_raise();
        let position = self.position_at(1).filter(|_| can_raise);
        let Some((position, &message)) = position.zip(rest.first()) else { return condition };
        let holds = self.b.label();
        self.b.require_kind(condition, FALSY, Otherwise::Goto(holds));
        self.raise_from(position, message);
        self.b.bind(holds);
        self.b.narrow(condition, value_kinds() - FALSY)
    }

    /// The function and the line that `error` names for a level, if the level lies within the protected call.
    fn position_at(&self, level: i64) -> Option<Position> {
        let inside = &self.activations[self.protected()?..];
        let present = inside.iter().rev().filter(|it| !it.note.has_tail_called);
        let lines = present.map(|it| Some((it.proto, it.proto.line(it.instruction.calling_pc()))));
        // Level 0 is `error` itself, and the last is `pcall`.
        let mut levels = [None].into_iter().chain(lines).chain([None]);
        Some(levels.nth(level.try_into().ok()?)?.filter(|&(_, line)| line > 0))
    }

    /// Raises a value, with the position in front if it is a string.
    fn raise_from(&mut self, position: Position, error: Value) {
        let Some((proto, line)) = position else { return self.raise(error) };
        let other = self.b.label();
        let message = self.b.require_kind(error, STRINGS, Otherwise::Goto(other));
        let (proto, line) = (self.weak_address(proto, "prototype"), self.b.int(line.into()));
        let located = self.b.call_routine(&LOCATE, &[self.state, proto, line, message]);
        let located = self.new_string(located);
        self.raise(located);
        self.b.bind(other);
        let error = self.b.narrow(error, value_kinds() - STRINGS);
        self.raise(error);
    }

    /// Leaves the current function with an error.
    fn raise(&mut self, mut error: Value) {
        if !self.current().note.has_tail_called && self.has_upvalues_from(FUNCTION_SLOT) {
            // It may hold a closure over these variables.
            error = self.b.materialize(error);
            self.close_upvalues(FUNCTION_SLOT, FUNCTION_SLOT..FUNCTION_SLOT);
        }
        let label = self.current().raises.unwrap_or_else(|| self.b.label());
        self.current_mut().raises = Some(label);
        self.b.forget_from(FUNCTION_SLOT);
        self.b.goto(label, &[error]);
    }

    /// Raises in the current function the errors that an inlined callee has sent to these labels.
    pub fn pass_on_errors(&mut self, labels: Vec<Label>) {
        for label in labels {
            if let Some(error) = self.b.bind(label).map(|values| values[0]) {
                self.raise(error);
            }
        }
    }
}

/// A function and a line of it, or none for a C function or a stripped one.
type Position = Option<(Proto, u32)>;
