//! Writes back Lua's stack and `CallInfo` list before anything can see them.
//!
//! While compiled code runs, registers live in SSA values, `L->ci` is the outermost frame's, and
//! inlined functions have no `CallInfo`. Before a call that may run guest code, raise an error or
//! yield, all that is written back. Native frames are then only a cache, which `longjmp` may drop.

use super::translator::{Activation, Destination, Translator};
use crate::abi::{CIST_COMPILED, CIST_FRESH, CIST_TAIL, LUA_MASKCOUNT};
use crate::deopt::{Note, Top};
use crate::flow::{Blocks, MAX_OPEN_RESULTS};
use crate::heap::Proto;
use crate::schema::*;
use crate::state::assumptions;
use jitd_agent::build::{FrameSpec, Otherwise};
use jitd_agent::ir::{Op, Pc, Reason, Slot, Value};

pub const NO_ROOM: Otherwise = Otherwise::Exit(Reason::Stack);

impl Translator<'_, '_> {
    /// Starts on a function whose frame begins at `slot` of the current one.
    pub fn activate(
        &mut self,
        proto: Proto,
        slot: Slot,
        pc: Pc,
        note: Note,
        destination: Destination,
    ) {
        let record = self.jit.record(proto, || None);
        let (flow, base) =
            (record.flow(proto), slot + self.activations.last().map_or(0, |caller| caller.base.0));
        self.weak_address(proto, "prototype");
        self.b.assume(assumptions::no_debug_writes(proto));
        let spec = FrameSpec::new(&record.function, &flow)
            .based_at(slot)
            .starting_at(pc)
            .holding(value_kinds())
            .shared_through(UPVALUES);
        let (instruction, next_top) = (proto.instruction(pc), Top::Unused);
        self.activations.push(Activation {
            proto,
            record,
            flow,
            base,
            destination,
            note,
            instruction,
            next_top,
            blocks: self.jit.global.is_metered().then(|| Blocks::of(proto)),
            raises: None,
            tail_calls: Vec::new(),
        });
        self.b.push_frame(spec);
        self.set_note(note);
        self.use_slots(proto.end_slot() + MAX_OPEN_RESULTS);
    }

    /// Extends the unit's claim on the stack up to a slot of the current frame.
    pub fn use_slots(&mut self, end: Slot) {
        self.extent = self.extent.max(end + self.current().base.0);
    }

    /// Checks once that all frames of the unit fit, and keeps the collector from shrinking them away.
    pub fn reserve_unit_stack(&mut self) {
        let (base, root) = (self.b.frame_base(), self.b.argument());
        let end = self.b.op(Op::Iadd, &[base, self.extent_bytes]);
        self.require_stack_up_to(end);
        self.b.store(root, at::CI_TOP, end);
    }

    pub fn require_stack_up_to(&mut self, end: Value) {
        let last = self.b.load(self.state, at::STACK_LAST);
        let overflows = self.b.op(Op::Ult, &[last, end]);
        self.b.require_not(overflows, NO_ROOM);
    }

    /// Exits if a hook has been set that compiled code cannot serve. Ctrl-C arrives as such a hook.
    pub fn poll(&mut self) {
        let mut hooks = self.b.load(self.state, at::HOOK_MASK);
        if self.jit.global.is_metered() {
            hooks = self.b.op_int(Op::Iand, hooks, (!LUA_MASKCOUNT).into());
        }
        self.require_zero(hooks, Otherwise::Exit(Reason::Interrupt));
    }

    pub fn reload_base(&mut self) {
        let root = self.b.argument();
        let base = self.b.load(root, at::CI_FUNC);
        self.b.set_frame_base(base);
    }

    pub fn top_address(&mut self, top: Top) -> Value {
        match top {
            Top::At(slot) => self.b.slot_address(slot),
            Top::Dynamic | Top::Unused => self.b.load(self.state, at::TOP),
        }
    }

    pub fn store_top(&mut self, top: Top) {
        if let Top::At(slot) = top {
            let address = self.b.slot_address(slot);
            self.b.store(self.state, at::TOP, address);
        }
    }

    /// Guards that there is a free `CallInfo` for each inlined frame, and `extra` more. Returns
    /// them all, after the outermost frame's. These are the last guards before a call.
    pub fn reserve_call_infos(&mut self, extra: usize) -> Vec<Value> {
        let frames =
            self.activations.iter().filter(|activation| !activation.note.has_tail_called).count();
        self.spare_frames = self.spare_frames.max((frames + extra - 1) as u32);
        let mut call_infos = vec![self.b.argument()];
        for index in 1..frames + extra {
            let next = self.b.load(call_infos[index - 1], at::CI_NEXT);
            call_infos.push(self.require_non_null(next, NO_ROOM));
        }
        call_infos
    }

    pub fn start_call_info(&mut self, call_info: Value, function: Value, note: Note) {
        // After a yield, Lua finishes the instruction that a fresh frame returns to.
        let status = CIST_COMPILED
            | if note.is_tail_called { CIST_TAIL } else { 0 }
            | if note.is_metamethod { CIST_FRESH } else { 0 };
        let both = self.b.int(i64::from(note.results as u16) | i64::from(status) << 16);
        self.b.store(call_info, at::CI_FUNC, function);
        self.b.store(call_info, at::CI_RESULTS_AND_STATUS, both);
    }

    pub fn mark_tail_called(&mut self, call_info: Value) {
        let status = self.b.load(call_info, at::CI_STATUS);
        let marked = self.b.op_int(Op::Ior, status, CIST_TAIL.into());
        self.b.store(call_info, at::CI_STATUS, marked);
    }

    /// Fills in the frames' `CallInfo`s, and makes the last of `call_infos` current.
    pub fn write_back_frames(&mut self, call_infos: &[Value]) {
        self.give_up_inlined_pcall();
        self.write_back_hook_count();
        let present = self.activations.iter().filter(|activation| !activation.note.has_tail_called);
        let innermost = std::ptr::from_ref(self.current());
        let pc = |it: &Activation| match std::ptr::eq(it, innermost) {
            true => it.instruction.pc,
            false => it.instruction.calling_pc(),
        };
        let frames: Vec<_> = present.map(|it| (it.proto, it.base, it.note, pc(it))).collect();
        for (depth, (&call_info, (proto, base, note, pc))) in
            call_infos.iter().zip(frames).enumerate()
        {
            let next = proto.code().as_ptr().wrapping_add(pc as usize + 1);
            let code = self.address(next as usize, || format!("pc {pc}"));
            self.b.store(call_info, at::CI_SAVED_PC, code);
            if depth > 0 {
                let root = self.b.frame_base();
                let [function, end] = [base, proto.end_slot() + base.0]
                    .map(|slot| self.b.op_int(Op::Iadd, root, i64::from(slot.0) * VALUE_SIZE));
                self.start_call_info(call_info, function, note);
                self.b.store(call_info, at::CI_TOP, end);
                if proto.is_vararg() {
                    let count = note.extra_argument_count(proto.parameter_count());
                    let count = self.b.int(count.into());
                    self.b.store(call_info, at::CI_EXTRA_ARGS, count);
                }
            } else if note.is_tail_called {
                self.mark_tail_called(call_info);
            }
        }
        if let [_, .., innermost] = *call_infos {
            self.b.store(self.state, at::CALL_INFO, innermost);
        }
    }

    /// Drops the inlined frames' `CallInfo`s after a call, and reloads the base, which may have
    /// moved.
    pub fn reload_frames(&mut self, call_infos: &[Value]) {
        if let [root, _, ..] = *call_infos {
            self.b.store(self.state, at::CALL_INFO, root);
        }
        self.reload_base();
    }
}
