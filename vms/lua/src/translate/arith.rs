//! Arithmetic and bitwise operators on integers and floats.

use super::translator::Translator;
use crate::bytecode::{Instruction, Opcode};
use crate::runtime::{FLOAT_MODULO, POWER};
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
    pub fn arithmetic(&mut self, i: Instruction) -> Value {
        let op = operator(i.op);
        let kinds = if op >= Opcode::Band { INTEGER.into() } else { NUMBERS };
        let left = self.b.get(i.rb());
        let right = match i.op {
            Opcode::AddI | Opcode::ShrI | Opcode::ShlI => self.b.int(i.signed_c()),
            _ if i.op == op => self.b.get(i.rc()),
            _ => self.constant(i.c()),
        };
        let [mut left, mut right] =
            [(left, 0), (right, 1)].map(|(value, at)| self.specialize_operand(value, at, kinds));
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
        let [left, right] = [left, right].map(|value| self.convert_to_float(value, |_, _| {}));
        let result = self.on_floats(op, left, right);
        self.b.join(done, result)
    }

    /// Converts a number to a float. If it is an integer, `check` is first called with it,
    /// and may emit a guard, such as one that the conversion is exact.
    pub fn convert_to_float(&mut self, number: Value, check: fn(&mut Self, Value)) -> Value {
        let is_integer = self.b.label();
        let float = self.b.require_kind(number, FLOAT, Otherwise::Goto(is_integer));
        let float = self.b.unboxed(float);
        self.or_else(float, is_integer, |this| {
            let integer = this.b.narrow(number, INTEGER.into());
            check(this, integer);
            this.b.op(Op::IntToFloat, &[integer])
        })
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
            _ => {
                let divisor = self.guard_divisor(right);
                return self.b.floor_divide(op == Opcode::Mod, left, divisor);
            }
        };
        self.b.op(op, &[left, right])
    }

    /// A negative count shifts the other way, and a count past 63 leaves nothing.
    fn shift(&mut self, forwards: Op, backwards: Op, value: Value, count: Value) -> Value {
        let zero = self.b.int(0);
        let negated = self.b.op(Op::Isub, &[zero, count]);
        let mut result = zero;
        for (op, count) in [(backwards, negated), (forwards, count)] {
            let in_range = self.b.op_int(Op::Ult, count, 64);
            let shifted = self.b.op(op, &[value, count]);
            result = self.b.select(in_range, shifted, result);
        }
        result
    }

    /// Rules out zero, which is an error, and -1, which can overflow the hardware's division.
    pub fn guard_divisor(&mut self, divisor: Value) -> Value {
        let successor = self.b.op_int(Op::Iadd, divisor, 1);
        let is_special = self.b.op_int(Op::Ult, successor, 2);
        let is_plain = self.b.not(is_special);
        self.guard_for(divisor, is_plain, Reason::Range)
    }

    fn on_floats(&mut self, op: Opcode, left: Value, right: Value) -> Value {
        match op {
            Opcode::Add => self.b.op(Op::Fadd, &[left, right]),
            Opcode::Sub => self.b.op(Op::Fsub, &[left, right]),
            Opcode::Mul => self.b.op(Op::Fmul, &[left, right]),
            Opcode::Mod => self.float_modulo(left, right),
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

    /// `fmod` takes a step for each bit of the quotient. Whole numbers that are not negative get the same result
    /// from a division of integers.
    fn float_modulo(&mut self, left: Value, right: Value) -> Value {
        let other = self.b.label();
        let [dividend, divisor] = [left, right].map(|float| {
            let integer = self.b.op(Op::FloatToInt, &[float]);
            let back = self.b.op(Op::IntToFloat, &[integer]);
            let is_whole = self.b.op(Op::Feq, &[back, float]);
            self.b.require(is_whole, Otherwise::Goto(other));
            integer
        });
        let (bits, is_positive) = (self.b.op(Op::BitsOf, &[left]), self.is_positive(divisor));
        let has_sign = self.b.op_int(Op::Ilt, bits, 0);
        self.b.require_not(has_sign, Otherwise::Goto(other));
        let divisor = self.b.require_for(divisor, is_positive, Otherwise::Goto(other));
        let remainder = self.b.op(Op::Srem, &[dividend, divisor]);
        let remainder = self.b.op(Op::IntToFloat, &[remainder]);
        self.or_else(remainder, other, |this| this.b.call_routine(&FLOAT_MODULO, &[left, right]))
    }

    pub fn unary(&mut self, i: Instruction) -> Value {
        let operand = self.b.get(i.rb());
        if i.op == Opcode::Bnot {
            let integer = self.specialize_operand(operand, 0, INTEGER.into());
            return self.b.op_int(Op::Ixor, integer, -1);
        }
        let number = self.specialize_operand(operand, 0, NUMBERS);
        self.by_number_kind(number, Self::negate, |this, float| this.b.op(Op::Fneg, &[float]))
    }

    pub fn by_number_kind(
        &mut self,
        number: Value,
        on_integer: impl FnOnce(&mut Self, Value) -> Value,
        on_float: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let is_float = self.b.label();
        let integer = self.b.require_kind(number, INTEGER, Otherwise::Goto(is_float));
        let result = on_integer(self, integer);
        self.or_else(result, is_float, |this| {
            let float = this.b.narrow(number, FLOAT.into());
            on_float(this, float)
        })
    }
}
