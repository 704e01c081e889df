//! Turns bytecode into a unit.

use super::describe::FALSE;
use super::{Jit, RETURNED, interpret};
use crate::{Stage, bytecode::Instruction::*, interpreter::Machine};
use jitd_agent::Request;
use jitd_agent::build::{FrameSpec, Otherwise};
use jitd_agent::ir::{Access, AliasClass, Slot, Value};

impl Jit {
    pub(super) fn translate(&self, machine: &Machine, b: &mut Request, function: usize) {
        if let Some(result) = self.frame(machine, b, function, Slot(0)) {
            let (slots, status) = (b.frame_base(), b.int(RETURNED as i64));
            b.store_value(slots, Access::of(AliasClass::FRAME).plus(-8), result);
            b.ret(status);
        }
    }

    /// Translates a function whose frame starts at `base`, and gives its result.
    pub(super) fn frame(
        &self,
        machine: &Machine,
        b: &mut Request,
        function: usize,
        base: Slot,
    ) -> Option<Value> {
        let (code, (record, flow)) = (&machine.functions[function], &self.functions[function]);
        b.translate(
            FrameSpec::new(record, flow).based_at(base).interpreted_by(interpret),
            |b, pc| {
                let instruction = code.instructions[pc as usize];
                // Where its first operand is, and where its result goes.
                let first = Slot(code.heights[pc as usize] - instruction.effect().0);
                match instruction {
                    Return => {
                        let result = b.get(first);
                        b.return_value(result);
                    }
                    _ if self.stage < Stage::Translation => b.fall_back(),
                    Const(value) => {
                        let constant = b.constant(self.vm.decode(value.0));
                        b.set(first, constant);
                    }
                    Load(local) => b.copy(Slot(local), first),
                    Store(local) => b.copy(first, Slot(local)),
                    Jump(target) => b.continue_at(target),
                    JumpIfFalse(target) => {
                        let (condition, is_false) = (b.get(first), b.label());
                        let truthy = b.any_kind() - FALSE;
                        b.require_kind(condition, truthy, Otherwise::Goto(is_false));
                        b.continue_at(pc + 1);
                        b.bind(is_false);
                        b.continue_at(target);
                    }
                    Binary(op) if self.stage >= Stage::Guards => {
                        super::arithmetic::binary(b, op, first)
                    }
                    GetGlobal(it) if self.stage >= Stage::Assumptions => {
                        self.get_global(machine, b, it, first)
                    }
                    Call if self.stage >= Stage::Inlining => self.call(machine, b, first),
                    _ => b.fall_back(),
                }
            },
        )
    }
}
