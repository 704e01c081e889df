//! Upvalues, closures and varargs.

use super::Translator;
use crate::abi;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::heap::Upvalue;
use crate::routines::{BARRIER_FORWARD, CLOSE_UPVALUES, NEW_CLOSURE};
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Slot, Value};

impl Translator<'_, '_> {
    fn known_upvalue(&mut self, index: u32) -> Option<Upvalue> {
        let closure = self.b.get(FUNCTION_SLOT);
        self.known_object(closure)?.as_closure()?.upvalue(index)
    }

    fn own_closure(&mut self) -> Value {
        let closure = self.b.get(FUNCTION_SLOT);
        self.b.narrow(closure, FUNCTION.into())
    }

    fn upvalue_cell(&mut self, index: u32) -> Value {
        if let Some(upvalue) = self.known_upvalue(index) {
            return self.weak_address(upvalue, "upvalue");
        }
        let closure = self.own_closure();
        self.b.load(closure, at::FIRST_UPVALUE.plus((size_of::<usize>() as u32 * index) as i32))
    }

    pub(super) fn upvalue(&mut self, index: u32) -> Value {
        if let Some(value) =
            self.known_upvalue(index).and_then(|upvalue| self.watched_upvalue(upvalue))
        {
            return self.weak_constant(value);
        }
        let cell = self.upvalue_cell(index);
        let place = self.b.load(cell, at::UPVALUE_PLACE);
        self.b.load_value(place, at::UPVALUE, value_kinds())
    }

    pub(super) fn get_upvalue(&mut self, index: u32) -> Value {
        let value = self.upvalue(index);
        self.speculate_result(value)
    }

    pub(super) fn set_upvalue(&mut self, i: Instruction) {
        let (cell, value) = (self.upvalue_cell(i.b()), self.b.get(i.ra()));
        if let Some(upvalue) = self.known_upvalue(i.b()) {
            upvalue.set_watch(abi::UPVALUE_WRITTEN);
            self.jit.note_change(upvalue.address(), None);
        } else {
            let watch = self.b.load(cell, at::UPVALUE_WATCH);
            let is_constant = self.b.op_int(Op::Ieq, watch, abi::UPVALUE_CONSTANT.into());
            self.b.require_not(is_constant, Otherwise::Exit(Reason::Watched));
        }
        let place = self.b.load(cell, at::UPVALUE_PLACE);
        self.b.store_value(place, at::UPVALUE, value);
        self.barrier(cell, value, |this, child| {
            this.b.call_routine(&BARRIER_FORWARD, &[this.state, cell, child])
        });
    }

    pub(super) fn new_closure(&mut self, i: Instruction) -> Value {
        let child = self.current().proto.child(i.bx());
        // The routine does not count closures, as it must not invalidate.
        child.set_many_closures();
        self.jit.note_second_closure(child);
        let (proto, parent) =
            (self.address(child.address(), || "prototype".into()), self.own_closure());
        let registers = self.b.slot_address(crate::bytecode::register(0));
        let closure = self.b.call_routine(&NEW_CLOSURE, &[self.state, proto, parent, registers]);
        let closure = self.require_non_null(closure, Otherwise::Exit(Reason::Memory));
        let closure = self.b.boxed(FUNCTION, closure);
        self.fresh_closures.insert(closure, child);
        closure
    }

    /// Closes the upvalues and to-be-closed variables from `level` up.
    pub(super) fn close(&mut self, level: Slot) {
        let (proto, profile) = (self.current().proto, self.current().record.function.profile());
        let closers = (0..profile.len()).filter_map(|pc| match proto.instruction(pc as u32).op {
            Opcode::Tbc => Some(true),
            Opcode::TForPrep => {
                Some(profile[pc].operands[0].ranked().any(|kind| !FALSY.contains(kind)))
            }
            _ => None,
        });
        if let Some(has_closed) = closers.reduce(|a, b| a || b) {
            let (latest, level) =
                (self.b.load(self.state, at::TO_BE_CLOSED), self.b.slot_address(level));
            let (is_below, otherwise) = (
                self.b.op(Op::Ult, &[latest, level]),
                self.unhandled(Reason::Override, has_closed),
            );
            self.b.require(is_below, otherwise);
        }
        self.close_upvalues(level);
    }

    pub(super) fn close_upvalues(&mut self, level: Slot) {
        let current = self.current();
        if current.flow.shared(current.instruction.pc).iter().any(|slot| slot >= level) {
            let level = self.b.slot_address(level);
            self.b.call_routine(&CLOSE_UPVALUES, &[self.state, level]);
        }
    }

    /// The extra arguments lie just below the frame. Vararg functions are never inlined.
    pub(super) fn fixed_varargs(&mut self, i: Instruction) {
        let (root, base) = (self.b.argument(), self.b.frame_base());
        let count = self.b.load(root, at::CI_EXTRA_ARGS);
        let back = self.negate(count);
        let first = self.slots_past(base, back);
        let values: Vec<Value> = (0..i64::from(i.c()) - 1)
            .map(|index| {
                let (missing, done, position) = (self.b.label(), self.b.label(), self.b.int(index));
                let is_given = self.b.op(Op::Ilt, &[position, count]);
                let first = self.b.require_for(first, is_given, Otherwise::Goto(missing));
                let value = self.b.load_value(
                    first,
                    at::SLOT.plus((index * VALUE_SIZE) as i32),
                    value_kinds(),
                );
                self.b.goto(done, &[value]);
                self.b.bind(missing);
                let nil = self.b.singleton(NIL);
                let value = self.b.join(done, nil);
                if index == 0 { self.speculate_result(value) } else { value }
            })
            .collect();
        self.set_slots(i.ra(), &values);
    }
}
