//! Arithmetic and bitwise operators on integers and floats.

use super::Translator;
use crate::bytecode::{Instruction, Opcode};
use crate::runtime::routines::{FLOAT_MODULO, POWER};
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Value};

/// The register form of an operator.
fn operator(op: Opcode) -> Opcode {
    use Opcode::*;
    match op {
        AddI => Add,
        ShrI => Shr,
        ShlI => Shl,
        // The forms with a constant come in the same order.
        _ if op <= BxorK => Opcode::ALL[op as usize - AddK as usize + Add as usize],
        _ => op,
    }
}

impl Translator<'_, '_> {
    pub(super) fn arithmetic(&mut self, i: Instruction) -> Value {
        let op = operator(i.op);
        let kinds = if op >= Opcode::Band { INTEGER.into() } else { NUMBERS };
        let left = self.b.get(i.rb());
        let right = match i.op {
            Opcode::AddI | Opcode::ShrI | Opcode::ShlI => self.b.int(i.signed_c()),
            _ if i.op == op => self.b.get(i.rc()),
            _ => self.constant(i.c()),
        };
        let [mut left, mut right] = [(left, 0), (right, 1)].map(|(value, operand)| {
            let value = self.speculate_operand(value, operand);
            self.expect(value, operand, kinds)
        });
        if i.op == Opcode::ShlI {
            std::mem::swap(&mut left, &mut right);
        }

        let (floats, done) = (self.b.label(), self.b.label());
        if !matches!(op, Opcode::Pow | Opcode::Div) {
            let [left, right] = [left, right]
                .map(|value| self.b.require_kind(value, INTEGER, Otherwise::Goto(floats)));
            let result = self.on_integers(op, left, right);
            self.b.goto(done, &[result]);
            self.b.bind(floats);
        }
        let [left, right] = [left, right].map(|value| self.as_float_operand(value, |_, _| {}));
        let result = self.on_floats(op, left, right);
        self.b.join(done, result)
    }

    /// Converts a number. `check` sees an integer first.
    pub(super) fn as_float_operand(
        &mut self,
        number: Value,
        check: impl FnOnce(&mut Self, Value),
    ) -> Value {
        let (is_integer, done) = (self.b.label(), self.b.label());
        let float = self.b.require_kind(number, FLOAT, Otherwise::Goto(is_integer));
        let float = self.b.unboxed(float);
        self.b.goto(done, &[float]);
        self.b.bind(is_integer);
        let integer = self.b.narrow(number, INTEGER.into());
        check(self, integer);
        let converted = self.b.op(Op::IntToFloat, &[integer]);
        self.b.join(done, converted)
    }

    fn on_integers(&mut self, op: Opcode, left: Value, right: Value) -> Value {
        let [left, right] = [left, right].map(|value| self.b.unboxed(value));
        let op = match op {
            Opcode::Add => Op::Iadd,
            Opcode::Sub => Op::Isub,
            Opcode::Mul => Op::Imul,
            Opcode::Band => Op::Iand,
            Opcode::Bor => Op::Ior,
            Opcode::Bxor => Op::Ixor,
            Opcode::Shl => return self.shift(Op::Shl, Op::Shr, left, right),
            Opcode::Shr => return self.shift(Op::Shr, Op::Shl, left, right),
            _ => return self.floor_divide(op == Opcode::Mod, left, right),
        };
        self.b.op(op, &[left, right])
    }

    /// A negative count shifts the other way, and a count past 63 leaves nothing.
    fn shift(&mut self, forwards: Op, backwards: Op, value: Value, count: Value) -> Value {
        let zero = self.b.int(0);
        let negated = self.b.op(Op::Isub, &[zero, count]);
        [(backwards, negated), (forwards, count)].into_iter().fold(
            zero,
            |otherwise, (op, count)| {
                let (in_range, shifted) =
                    (self.b.op_int(Op::Ult, count, 64), self.b.op(op, &[value, count]));
                self.b.select(in_range, shifted, otherwise)
            },
        )
    }

    fn floor_divide(&mut self, wants_remainder: bool, dividend: Value, divisor: Value) -> Value {
        // Zero is an error, and -1 can overflow the hardware's division.
        let successor = self.b.op_int(Op::Iadd, divisor, 1);
        let is_special = self.b.op_int(Op::Ult, successor, 2);
        let (is_plain, otherwise) = (self.b.not(is_special), self.unhandled(Reason::Range, false));
        let divisor = self.b.require_for(divisor, is_plain, otherwise);
        self.b.floor_divide(wants_remainder, dividend, divisor)
    }

    fn on_floats(&mut self, op: Opcode, left: Value, right: Value) -> Value {
        match op {
            Opcode::Add => self.b.op(Op::Fadd, &[left, right]),
            Opcode::Sub => self.b.op(Op::Fsub, &[left, right]),
            Opcode::Mul => self.b.op(Op::Fmul, &[left, right]),
            Opcode::Mod => self.b.call_routine(&FLOAT_MODULO, &[left, right]),
            Opcode::Pow if self.b.as_float(right) == Some(2.0) => {
                self.b.op(Op::Fmul, &[left, left])
            }
            Opcode::Pow => self.b.call_routine(&POWER, &[left, right]),
            _ => {
                let quotient = self.b.op(Op::Fdiv, &[left, right]);
                if op == Opcode::Idiv { self.b.op(Op::Ffloor, &[quotient]) } else { quotient }
            }
        }
    }

    pub(super) fn unary(&mut self, i: Instruction) -> Value {
        let operand = self.b.get(i.rb());
        let operand = self.speculate_operand(operand, 0);
        if i.op == Opcode::Bnot {
            let integer = self.expect(operand, 0, INTEGER);
            return self.b.op_int(Op::Ixor, integer, -1);
        }
        let number = self.expect(operand, 0, NUMBERS);
        self.by_number_kind(number, Self::negate, |this, float| this.b.op(Op::Fneg, &[float]))
    }

    pub(super) fn negate(&mut self, integer: Value) -> Value {
        let zero = self.b.int(0);
        self.b.op(Op::Isub, &[zero, integer])
    }

    pub(super) fn is_positive(&mut self, integer: Value) -> Value {
        let zero = self.b.int(0);
        self.b.op(Op::Ilt, &[zero, integer])
    }

    pub(super) fn lesser(&mut self, left: Value, right: Value) -> Value {
        let is_left = self.b.op(Op::Ilt, &[left, right]);
        self.b.select(is_left, left, right)
    }

    pub(super) fn by_number_kind(
        &mut self,
        number: Value,
        on_integer: impl FnOnce(&mut Self, Value) -> Value,
        on_float: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let (is_float, done) = (self.b.label(), self.b.label());
        let integer = self.b.require_kind(number, INTEGER, Otherwise::Goto(is_float));
        let result = on_integer(self, integer);
        self.b.goto(done, &[result]);
        self.b.bind(is_float);
        let float = self.b.narrow(number, FLOAT.into());
        let result = on_float(self, float);
        self.b.join(done, result)
    }
}
