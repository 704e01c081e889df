//! Turns bytecode and profiles into a unit.

use crate::bytecode::{Instruction, Operator};
use crate::interpreter::Machine;
use crate::jit::{FAULTED, GLOBALS, RETURNED, STEP};
use crate::value::{self, FALSE, FALSY, FLOAT, FUNCTION, INT, NUMBERS, TRUE};
use jitd_agent::build::{FrameSpec, Label, Otherwise};
use jitd_agent::ir::{Access, AliasClass, Kind, Op, Pc, Reason, Slot, Value, Width};
use jitd_agent::{Request, SiteProfile};

pub const INLINING_DEPTH: usize = 2;

const RESULT: Access = Access::new(AliasClass::FRAME, Width::U64, 0).plus(-8);

/// The translation of one frame.
struct Translator<'a, 'vm> {
    machine: &'a Machine,
    b: &'a mut Request<'vm>,
    function: usize,
    pc: Pc,
    depth: usize,
    /// Where an inlined frame returns to.
    caller: Option<Label>,
}

pub fn translate(machine: &Machine, b: &mut Request, function: usize, pc: Pc) {
    Translator { machine, b, function, pc, depth: 0, caller: None }.frame(Slot(0));
}

impl<'a> Translator<'a, '_> {
    fn frame(&mut self, base: Slot) {
        let record = &self.machine.jit.records[self.function];
        let spec = FrameSpec {
            function: self.b.function(&record.function),
            flow: record.flow.clone(),
            base,
            pc: self.pc,
            slot_kinds: self.b.any_kind(),
            shared_class: AliasClass::FRAME,
        };
        self.b.push_frame(spec);
        while let Some(position) = self.b.next_instruction() {
            self.pc = position.pc;
            if self.site().runs() == 0 && self.may_speculate(Reason::Unreached) {
                self.b.exit(Reason::Unreached);
            } else {
                self.instruction();
                // This does nothing if the instruction has ended the path.
                self.b.continue_at(self.pc + 1);
            }
        }
        self.b.pop_frame();
    }

    fn site(&self) -> &'a SiteProfile {
        &self.machine.jit.records[self.function].function.profile()[self.pc as usize]
    }

    fn may_speculate(&self, reason: Reason) -> bool {
        self.b.may_speculate(&self.machine.jit.records[self.function].function, self.pc, reason)
    }

    fn instruction(&mut self) {
        let (to, value) = match self.machine.instruction(self.function, self.pc) {
            Instruction::Const(to, value) => (to, self.constant(value)),
            Instruction::Move(to, from) => (to, self.b.get(Slot(from))),
            Instruction::GetGlobal(to, global) => (to, self.get_global(global)),
            Instruction::Binary(operator, to, left, right) => {
                return self.binary(operator, Slot(to), [Slot(left), Slot(right)]);
            }
            Instruction::SetGlobal(global, from) => return self.set_global(global, Slot(from)),
            Instruction::Jump(target) => return self.b.continue_at(target),
            Instruction::JumpUnless(test, target) => return self.jump_unless(Slot(test), target),
            Instruction::Call(callee) => return self.call(Slot(callee)),
            Instruction::Return(from) => return self.leave(Slot(from)),
        };
        self.b.set(Slot(to), value);
    }

    fn constant(&mut self, value: value::Value) -> Value {
        let payload = match (value.kind(), value.as_number()) {
            (FLOAT, Some(number)) => self.b.float(number),
            (INT | FUNCTION, _) => self.b.int(value.payload().into()),
            (kind, _) => return self.b.singleton(kind),
        };
        self.b.boxed(value.kind(), payload)
    }

    /// Leaves the current instruction to the interpreter, without leaving compiled code.
    fn generic(&mut self) {
        let (failed, done) = (self.b.label(), self.b.label());
        let args = [
            self.b.op(Op::Context, &[]),
            self.b.slot_address(Slot(0)),
            self.b.int(self.function as i64),
            self.b.int(self.pc.into()),
        ];
        let status = self.b.call_routine(&STEP, &args);
        self.b.unless_failed(status, failed);
        self.b.goto(done, &[]);
        self.b.bind(failed);
        let faulted = self.b.int(FAULTED);
        self.b.ret(faulted);
        self.b.bind(done);
    }

    fn place_of(&mut self, global: usize) -> (Value, Access) {
        let address = self.machine.globals[global].as_ptr() as usize;
        let symbol = self.b.symbol(address, || format!("global {global}"));
        (self.b.address_of(symbol), Access::new(GLOBALS, Width::U64, 0).keyed(symbol))
    }

    fn get_global(&mut self, global: usize) -> Value {
        if let Some(assumption) = self.machine.constancy(global) {
            self.b.assume(assumption);
            return self.constant(self.machine.globals[global].get());
        }
        let ((address, access), kinds) = (self.place_of(global), self.b.any_kind());
        self.b.load_value(address, access, kinds)
    }

    fn set_global(&mut self, global: usize, from: Slot) {
        if self.machine.constancy(global).is_some() {
            // The write may invalidate this very code, so the builder puts a patchpoint after it.
            return self.generic();
        }
        let ((address, access), value) = (self.place_of(global), self.b.get(from));
        self.b.store_value(address, access, value);
    }

    fn jump_unless(&mut self, test: Slot, target: Pc) {
        let (value, falsy) = (self.b.get(test), self.b.label());
        let fails = self.b.is_kind(value, FALSY);
        self.b.require_not(fails, Otherwise::Goto(falsy));
        self.b.continue_at(self.pc + 1);
        self.b.bind(falsy);
        self.b.continue_at(target);
    }

    /// The kinds to guard for, if each operand has only been one kind of number.
    fn expected_kinds(&self, operator: Operator) -> Option<[Kind; 2]> {
        let number = |index: usize| {
            self.site().operands[index].only().filter(|&kind| NUMBERS.contains(kind))
        };
        let may = self.may_speculate(Reason::Type) && self.may_speculate(Reason::Range);
        Some([number(0)?, number(1)?]).filter(|_| may && operator != Operator::Rem)
    }

    fn binary(&mut self, operator: Operator, to: Slot, operands: [Slot; 2]) {
        let Some(kinds) = self.expected_kinds(operator) else {
            self.generic();
            return self.b.forget(to);
        };
        let (b, are_ints) = (&mut *self.b, kinds == [INT; 2]);
        let operands = [0, 1].map(|index| {
            let value = b.get(operands[index]);
            let value = b.require_kind(value, kinds[index], Otherwise::Exit(Reason::Type));
            if kinds[index] == INT && !are_ints { b.op(Op::IntToFloat, &[value]) } else { value }
        });
        let (on_ints, on_floats) = match operator {
            Operator::Add => (Op::Iadd, Op::Fadd),
            Operator::Sub => (Op::Isub, Op::Fsub),
            Operator::Mul => (Op::Imul, Op::Fmul),
            Operator::Less => (Op::Ilt, Op::Flt),
            Operator::Rem => unreachable!("a remainder takes the generic path"),
        };
        let mut result = b.op(if are_ints { on_ints } else { on_floats }, &operands);
        if operator == Operator::Less {
            let (yes, no) = (b.singleton(TRUE), b.singleton(FALSE));
            result = b.select(result, yes, no);
        } else if are_ints {
            let shifted = b.op_int(Op::Iadd, result, 1 << 31);
            let fits = b.op_int(Op::Ult, shifted, 1 << 32);
            b.require(fits, Otherwise::Exit(Reason::Range));
        }
        b.set(to, result);
    }

    fn call(&mut self, callee: Slot) {
        let may_inline = self.b.may_inline()
            && self.depth < INLINING_DEPTH
            && self.may_speculate(Reason::Target);
        let Some(function) = self.site().targets.only().filter(|_| may_inline) else {
            self.generic();
            return self.b.forget_from(callee);
        };
        // Both guards fold away when the callee is a constant global.
        let (b, otherwise) = (&mut *self.b, Otherwise::Exit(Reason::Target));
        let value = b.get(callee);
        let value = b.require_kind(value, FUNCTION, otherwise);
        let is_expected = b.op_int(Op::Ieq, value, function as i64);
        b.require(is_expected, otherwise);

        let (machine, depth, returned) = (self.machine, self.depth + 1, b.label());
        Translator { machine, b, function, pc: 0, depth, caller: Some(returned) }.frame(callee + 1);
        if let Some(results) = b.bind(returned) {
            b.set(callee, results[0]);
        }
    }

    fn leave(&mut self, from: Slot) {
        let result = self.b.get(from);
        if let Some(caller) = self.caller {
            // Otherwise the merge would keep this frame's slots alive.
            self.b.forget_from(Slot(0));
            return self.b.goto(caller, &[result]);
        }
        let (base, returned) = (self.b.frame_base(), self.b.int(RETURNED));
        self.b.store_value(base, RESULT, result);
        self.b.ret(returned);
    }
}
