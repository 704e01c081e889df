//! Upvalues and closures.

use super::shapes::layout_of;
use super::translator::Translator;
use crate::abi;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode, register};
use crate::deopt::Layout;
use crate::heap::{Proto, Upvalue};
use crate::runtime::{BARRIER_FORWARD, CLOSE, CLOSE_UPVALUES, NEW_CLOSURE, UPVALUE_BARRIER};
use crate::schema::*;
use jitd_agent::build::{Otherwise, Shape};
use jitd_agent::ir::{Access, Op, Reason, Slot, Value};
use std::ops::Range;

/// Where the current function finds one of its upvalues.
enum Location {
    /// The closure is virtual, and the variable is a register of the frame that made it.
    Register(Access),
    Known(Upvalue),
    /// A real closure, and the upvalue's index there.
    Closure(Value, u32),
}

impl Translator<'_, '_> {
    fn own_closure(&mut self) -> Value {
        let closure = self.b.get(FUNCTION_SLOT);
        self.b.narrow(closure, FUNCTION.into())
    }

    /// The prototype of a closure, real or virtual, that the unit itself has made.
    pub fn known_proto(&self, closure: Value) -> Option<Proto> {
        match self.b.known_shape(closure).as_deref().map(layout_of) {
            Some(&Layout::Closure { proto, .. }) => Some(proto),
            _ => self.fresh_closures.get(&self.b.unrefined(closure)).copied(),
        }
    }

    fn locate_upvalue(&mut self, mut index: u32) -> Location {
        let mut closure = self.own_closure();
        if let Some(object) = self.b.virtual_object(closure)
            && let Layout::Closure { proto, frame } = layout_of(&*object.shape)
            && let Some(source) = proto.upvalue_sources().get(index as usize)
        {
            if source.instack != 0 {
                let slot = register(source.idx.into()) + frame.0;
                return Location::Register(at::UPVALUE.plus(slot.0 as i32 * VALUE_SIZE as i32));
            }
            (closure, index) = (object.fields[0], source.idx.into());
        }
        let known = self.known_object(closure).and_then(|it| it.as_closure()?.upvalue(index));
        known.map_or(Location::Closure(closure, index), Location::Known)
    }

    fn load_cell(&mut self, closure: Value, index: u32) -> Value {
        self.b.load(closure, at::FIRST_UPVALUE.plus((size_of::<usize>() as u32 * index) as i32))
    }

    pub fn upvalue(&mut self, index: u32) -> Value {
        let cell = match self.locate_upvalue(index) {
            Location::Register(access) => {
                let frames = self.b.frame_base();
                return self.b.load_value(frames, access, value_kinds());
            }
            Location::Known(upvalue) => match self.watched_upvalue(upvalue) {
                Some(value) => return self.weak_constant(value),
                None => self.weak_address(upvalue, "upvalue"),
            },
            Location::Closure(closure, index) => self.load_cell(closure, index),
        };
        let place = self.b.load(cell, at::UPVALUE_PLACE);
        self.b.load_value(place, at::UPVALUE, value_kinds())
    }

    pub fn set_upvalue(&mut self, i: Instruction) {
        let value = self.b.get(i.ra());
        let cell = match self.locate_upvalue(i.b()) {
            Location::Register(access) => {
                let frames = self.b.frame_base();
                return self.b.store_value(frames, access, value);
            }
            Location::Known(upvalue) => {
                upvalue.set_watch(abi::UPVALUE_WRITTEN);
                self.jit
                    .watches
                    .note_change(&self.jit.vm, upvalue.address(), None, &|| self.place());
                self.weak_address(upvalue, "upvalue")
            }
            Location::Closure(closure, index) => {
                let cell = self.load_cell(closure, index);
                let watch = self.b.load(cell, at::UPVALUE_WATCH);
                let is_constant = self.b.op_int(Op::Ieq, watch, abi::UPVALUE_CONSTANT.into());
                self.b.require_not(is_constant, Otherwise::Exit(Reason::Watched));
                cell
            }
        };
        let place = self.b.load(cell, at::UPVALUE_PLACE);
        self.b.store_value(place, at::UPVALUE, value);
        self.barrier(&UPVALUE_BARRIER, &BARRIER_FORWARD, cell, value);
    }

    pub fn new_closure(&mut self, i: Instruction) -> Value {
        let child = self.current().proto.child(i.bx());
        // Compiled code does not count closures, so assume now that there will be several.
        child.set_many_closures();
        self.jit.note_second_closure(child);
        let parent = self.own_closure();
        let layout = Layout::closure(child, self.current().base);
        if let Some(layout) = layout.filter(|_| self.can_sink_allocations()) {
            // The upvalues that it inherits must exist by the time that it is materialized.
            let parent = match child.upvalue_sources().iter().any(|source| source.instack == 0) {
                true => self.b.materialize(parent),
                false => self.b.singleton(NIL),
            };
            let shape = self.shape(layout);
            return self.b.new_object(shape, &[parent]);
        }
        let proto = self.address(child.address(), || "prototype".into());
        let registers = self.b.slot_address(register(0));
        let closure = self.b.call_routine(&NEW_CLOSURE, &[self.state, proto, parent, registers]);
        let closure = self.require_non_null(closure, Otherwise::Exit(Reason::Memory));
        let closure = self.b.boxed(FUNCTION, closure);
        self.fresh_closures.insert(closure, child);
        closure
    }

    /// Closes the upvalues and to-be-closed variables from `level` up. Of the frame's slots, only
    /// those that are `kept` matter afterwards.
    pub fn close(&mut self, level: Slot, kept: Range<Slot>) {
        let (proto, profile) = (self.current().proto, self.current().record.function.profile());
        let closers = (0..profile.len()).filter_map(|pc| match proto.instruction(pc as u32).op {
            Opcode::Tbc => Some(true),
            Opcode::TForPrep => {
                Some(profile[pc].operands[0].ranked().any(|kind| !FALSY.contains(kind)))
            }
            _ => None,
        });
        if let Some(has_closed) = closers.reduce(|a, b| a || b) {
            let operands = [self.b.load(self.state, at::TO_BE_CLOSED), self.b.slot_address(level)];
            let is_below = self.b.op(Op::Ult, &operands);
            let otherwise = self.exit_or_general_case(Reason::Override, has_closed);
            self.b.require(is_below, otherwise);
        }
        self.close_upvalues(level, kept);
    }

    /// Whether a closure may have captured a slot from `level` up.
    pub fn has_upvalues_from(&self, level: Slot) -> bool {
        self.current().flow.shared(self.instruction().pc).iter().any(|slot| slot >= level)
    }

    pub fn close_upvalues(&mut self, level: Slot, kept: Range<Slot>) {
        if self.has_upvalues_from(level) {
            // A closure that outlives its variables needs them in upvalues.
            let first = level + self.current().base.0;
            let captures_one = |shape: &dyn Shape| match layout_of(shape) {
                Layout::Closure { proto, frame } => {
                    proto.captured_registers().any(|slot| slot + frame.0 >= first)
                }
                Layout::Table(_) => false,
            };
            self.b.materialize_where(|slot| kept.contains(&slot), captures_one);
            let args = [self.b.address_of_routine(&CLOSE_UPVALUES), self.b.slot_address(level)];
            self.b.host_op(&CLOSE, &args);
        }
    }
}
