//! Calls that are not inlined: straight to the callee's `jitentry`, or through the runtime.

use super::frames::NO_ROOM;
use super::translator::{Destination, Translator};
use crate::abi::{LUA_MULTRET, YIELDED};
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::deopt::{Note, Top};
use crate::heap::Proto;
use crate::runtime::*;
use crate::schema::*;
use jitd_agent::Routine;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Operand, Reason, Slot, Value};

/// Where a call's function and arguments lie, and how many results it wants.
#[derive(Clone, Copy)]
pub struct Call {
    pub function: Slot,
    pub end: Top,
    pub results: i32,
}

impl Translator<'_, '_> {
    /// The call that `i` makes, before an iterator's arguments have been copied into place.
    pub fn describe_call(&self, i: Instruction) -> Call {
        let end = if i.b() == 0 { self.current().note.top } else { Top::At(i.ra() + i.b()) };
        match i.op {
            Opcode::TForCall => {
                Call { function: i.ra() + 4, end: Top::At(i.ra() + 7), results: i.c() as i32 }
            }
            Opcode::TailCall => Call { function: i.ra(), end, results: LUA_MULTRET },
            _ => Call { function: i.ra(), end, results: i.c() as i32 - 1 },
        }
    }

    /// Copies an iterator and its arguments to where they are called, as `TFORCALL` does.
    pub fn prepare_call(&mut self, i: Instruction) -> Call {
        if i.op == Opcode::TForCall {
            self.b.checkpoint();
            let values = self.get_slots(i.ra(), i.ra() + 3);
            self.set_slots(i.ra() + 4, &values);
        }
        self.describe_call(i)
    }

    /// Returns the callee's `Proto`, once its frame is sure to fit at `frame`.
    fn require_room_for_callee(&mut self, frame: Slot, known: Option<Proto>) -> Value {
        if let Some(proto) = known {
            self.use_slots(proto.end_slot() + frame.0);
            return self.weak_address(proto, "prototype");
        }
        let slot = self.instruction().ra();
        let closure = self.b.get(slot);
        let closure = self.b.narrow(closure, FUNCTION.into());
        let proto = self.b.load(closure, at::PROTO);
        let (registers, size) =
            (self.b.slot_address(frame + 1), self.b.load(proto, at::FRAME_SIZE));
        let end = self.slots_past(registers, size);
        self.require_stack_up_to(end);
        proto
    }

    /// Gives nil to the parameters that have no argument, and sets `L->top` for a vararg callee.
    fn complete_arguments(
        &mut self,
        function: Value,
        mut end: Value,
        given: Option<u32>,
        proto: Value,
        known: Option<Proto>,
    ) {
        let wanted = known.map(Proto::parameter_count);
        if let Some((given, wanted)) = given.zip(wanted) {
            let nil = self.b.singleton(NIL);
            (given..wanted).for_each(|index| self.store_in_frame(function, 1 + index, nil));
            end = self.b.op_int(Op::Iadd, function, i64::from(1 + given.max(wanted)) * VALUE_SIZE);
        } else {
            let wanted = self.b.load(proto, at::PARAMETER_COUNT);
            let first = self.b.op_int(Op::Iadd, function, VALUE_SIZE);
            let needed = self.slots_past(first, wanted);
            end = self.fill_with_nil(end, needed);
        }
        if known.is_none_or(Proto::is_vararg) {
            self.b.store(self.state, at::TOP, end);
        }
    }

    fn argument_count(call: Call) -> Option<u32> {
        if let Top::At(end) = call.end { Some(end.0 - call.function.0 - 1) } else { None }
    }

    /// Moves a tail call's function and arguments down to `frame`, and returns where they end.
    fn move_call_down(&mut self, call: Call, frame: Value) -> Value {
        let count = self.move_values(call.function, call.end, frame);
        self.slots_past(frame, count)
    }

    /// A tail call that reuses the unit's own `CallInfo`.
    pub fn jump_to_compiled(&mut self, i: Instruction, known: Option<Proto>) {
        let (call, root) = (self.describe_call(i), self.b.argument());
        self.poll();
        let proto = self.require_room_for_callee(FUNCTION_SLOT, known);
        let frame = self.leave_outermost_frame();
        let end = self.move_call_down(call, frame);
        self.complete_arguments(frame, end, Self::argument_count(call), proto, known);
        self.mark_tail_called(root);
        let entry = self.b.load(proto, at::ENTRY);
        self.write_back_hook_count();
        self.trace_pc(0);
        self.b.tail_call(entry, root);
    }

    /// A direct call. If the callee has no code, or exits, the interpreter finishes it.
    pub fn call_compiled(&mut self, i: Instruction, known: Option<Proto>) {
        let (before, is_tail) = (self.current().note, i.op == Opcode::TailCall);
        let call = self.describe_call(i);
        let (frame, results) =
            if is_tail { (FUNCTION_SLOT, before.results) } else { (call.function, call.results) };
        let (global, stack_pointer) = (self.global_state(), self.b.op(Op::StackPointer, &[]));
        let limit = self.b.load(global, at::NATIVE_STACK_LIMIT);
        let is_too_deep = self.b.op(Op::Ult, &[stack_pointer, limit]);
        self.b.require_not(is_too_deep, NO_ROOM);
        let proto = self.require_room_for_callee(frame, known);
        // A tail call from an inlined function takes over that function's place.
        let call_infos = self.reserve_call_infos(usize::from(!is_tail));
        let callee = call_infos[call_infos.len() - 1];

        self.prepare_call(i);
        let function = if is_tail { self.place_of_call() } else { self.b.slot_address(frame) };
        let end = if is_tail {
            if before.vararg_shift != 0 {
                // The callee's frame covers slots of a caller, which must not be written later.
                self.b.write_out();
            }
            self.set_note(Note { has_tail_called: true, ..before });
            let end = self.move_call_down(call, function);
            self.b.forget_from(FUNCTION_SLOT);
            end
        } else {
            self.top_address(call.end)
        };
        self.b.write_out();
        self.complete_arguments(function, end, Self::argument_count(call), proto, known);
        let note =
            if is_tail { before.of_tail_callee() } else { Note { results, ..Note::default() } };
        self.start_call_info(callee, function, note);
        self.write_back_frames(&call_infos);
        self.trace_pc(0);

        let (interpret, entry) = (self.b.label(), self.b.load(proto, at::ENTRY));
        let count = self.b.call(COMPILED_CODE, entry, &[Operand::Int], &[callee]);
        self.b.unless_failed(count, interpret);
        let count = self.or_else(count, interpret, |this| {
            this.b.call_suspending(&FINISH_CALL, [callee, count], YIELDED)
        });

        self.reload_frames(&call_infos);
        self.trace_return();
        let first = if is_tail { self.place_of_call() } else { self.b.slot_address(frame) };
        self.adjust_results(first, count, results);
        if is_tail {
            self.return_results_of_tail_call(i);
            self.set_note(before);
        } else {
            self.take_results(i, call);
        }
    }

    /// Pads the results with nil, or sets `L->top`. A compiled callee only makes sure of the first.
    fn adjust_results(&mut self, first: Value, count: Value, wanted: i32) {
        if matches!(wanted, 0 | 1) {
            return;
        }
        let end = self.slots_past(first, count);
        if wanted == LUA_MULTRET {
            return self.b.store(self.state, at::TOP, end);
        }
        let needed = self.b.op_int(Op::Iadd, first, i64::from(wanted) * VALUE_SIZE);
        self.fill_with_nil(end, needed);
    }

    /// Calls anything: a C function, a callable object, or a value that raises an error.
    pub fn call_through_runtime(&mut self, i: Instruction) {
        let is_last_frame =
            i.op == Opcode::TailCall && self.current().destination == Destination::Caller;
        if i.op == Opcode::TailCall && !is_last_frame {
            // An inlined function's tail call is only handled here if it goes to C, which runs
            // above its caller. Any other callee exits, and is profiled, which ends the inlining.
            let callee = self.b.get(i.ra());
            self.b.require_kind(callee, FUNCTIONS - FUNCTION, Otherwise::Exit(Reason::Type));
        }
        let call_infos = self.reserve_call_infos(0);
        let call = self.prepare_call(i);
        self.store_top(call.end);
        self.write_back_frames(&call_infos);
        let function = self.b.slot_address(call.function);
        if is_last_frame {
            let (starts_lua, returned) = (self.b.label(), self.b.label());
            let status = self.b.call_routine(&TAIL_CALL, &[self.state, function]);
            self.b.unless_failed(status, starts_lua);
            self.b.goto(returned, &[]);
            self.b.bind(starts_lua);
            self.b.ret(status);
            self.b.bind(returned);
        } else {
            let results = self.b.int(call.results.into());
            self.b.call_routine(&CALL, &[self.state, function, results]);
        }
        self.finish_c_call(i, call, &call_infos);
    }

    /// Calls a library function that may yield, through a routine that can suspend the unit's frame.
    pub fn call_yielding(&mut self, i: Instruction, routine: &Routine) {
        let call_infos = self.reserve_call_infos(0);
        let call = self.prepare_call(i);
        self.store_top(call.end);
        self.write_back_frames(&call_infos);
        let args = [self.b.slot_address(call.function), self.b.int(call.results.into())];
        self.b.call_suspending(routine, args, YIELDED);
        self.finish_c_call(i, call, &call_infos);
    }

    fn finish_c_call(&mut self, i: Instruction, call: Call, call_infos: &[Value]) {
        self.reload_frames(call_infos);
        if i.op == Opcode::TailCall {
            // The return that follows a tail call passes the results on.
            self.current_mut().next_top = Top::Dynamic;
        }
        self.take_results(i, call);
    }

    /// Goes on after a call that has left its results in memory.
    fn take_results(&mut self, i: Instruction, call: Call) {
        self.b.forget_from(call.function);
        let next_top = self.current().next_top;
        let top = if call.results == LUA_MULTRET { Top::Dynamic } else { Top::Unused };
        self.with_top(top, |this| {
            this.resume_after_call(i.next());
            if let Top::At(end) = next_top {
                this.require_top_at(end);
            }
        });
        self.continue_with_results(i, call);
    }

    pub fn require_top_at(&mut self, end: Slot) {
        let tops = [self.top_address(Top::Dynamic), self.top_address(Top::At(end))];
        self.require_equal(tops, Otherwise::Exit(Reason::Arity));
    }

    pub fn continue_with_results(&mut self, i: Instruction, call: Call) {
        let next_top = self.current().next_top;
        let has_result =
            call.results > 0 || matches!(next_top, Top::At(end) if end > call.function);
        let is_live = || self.current().flow.live(i.next()).contains(call.function);
        if i.op == Opcode::Call && has_result && is_live() {
            self.with_top(next_top, |this| {
                this.b.resume_at(i.next());
                let result = this.b.get(call.function);
                this.speculate_result(result);
            });
        }
        self.continue_at(i.next());
    }
}
