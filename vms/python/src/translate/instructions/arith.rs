//! Arithmetic and bitwise operators. What would raise, or needs a big int, is the general case.

use crate::bytecode::{
    Opcode::*,
    Operator::{self, *},
};
use crate::cpython::{Class, TypeTag};
use crate::jit::Seen;
use crate::translate::numbers::{EXACT_LIMIT, is_int, is_number};
use crate::translate::routines::{FLOAT_REMAINDER, JOIN_STRINGS, POWER};
use crate::translate::translator::Translator;
use jitd_agent::ir::{Op, Reason, Value};

pub fn has_fast_path(operator: Operator, types: [TypeTag; 2]) -> bool {
    match operator {
        Add if types == [TypeTag::Str; 2] => true,
        And | Or | Xor | ShiftLeft | ShiftRight => types.into_iter().all(is_int),
        MatrixMultiply | Subscript => false,
        _ => types.into_iter().all(is_number),
    }
}

impl Translator<'_, '_> {
    pub fn arithmetic(&mut self, operator: Operator) {
        let (left, right) = (self.operand(0), self.operand(1));
        self.by_types(
            &[left, right],
            |types| has_fast_path(operator, types),
            |this, types| match types {
                [TypeTag::Str, _] => this.concatenate(left, right),
                [TypeTag::Bool, TypeTag::Bool] if matches!(operator, And | Or | Xor) => {
                    let (left, right) = (this.int_of(left), this.int_of(right));
                    let bit = this.on_ints(operator, left, right);
                    let is_set = this.b.op_int(Op::Ieq, bit, 1);
                    this.complete_with_truth(is_set);
                }
                _ if types.into_iter().all(is_int) => {
                    let (left, right) = (this.int_of(left), this.int_of(right));
                    this.int_arithmetic(operator, left, right);
                }
                _ => {
                    let (left, right) =
                        (this.float_of(left, types[0]), this.float_of(right, types[1]));
                    this.float_arithmetic(operator, left, right);
                }
            },
        );
    }

    fn int_arithmetic(&mut self, operator: Operator, left: Value, right: Value) {
        let result = match (operator, self.b.as_int(right)) {
            (Divide, _) => {
                let [left, right] = [left, right].map(|int| {
                    self.require_within(int, EXACT_LIMIT);
                    self.b.op(Op::IntToFloat, &[int])
                });
                return self.float_arithmetic(Divide, left, right);
            }
            (Power, Some(exponent @ 2..=4)) => {
                (1..exponent).fold(left, |it, _| self.wide_product(it, left))
            }
            (Power, _) => return self.b.fall_back(),
            _ => self.on_ints(operator, left, right),
        };
        self.complete_with_int(result);
    }

    fn on_ints(&mut self, operator: Operator, left: Value, right: Value) -> Value {
        let op = match operator {
            And => Op::Iand,
            Or => Op::Ior,
            Xor => Op::Ixor,
            Add => Op::Iadd,
            Subtract => Op::Isub,
            Multiply if self.site().saw(Seen::WIDE) => return self.wide_product(left, right),
            Multiply => {
                [left, right]
                    .into_iter()
                    .for_each(|factor| self.require_within(factor, (1 << 30) + 1));
                Op::Imul
            }
            ShiftLeft => return self.shift_left(left, right),
            ShiftRight => {
                let (count, most) = (self.checked_count(right, i64::MAX), self.b.int(63));
                let is_short = self.b.op(Op::Ult, &[count, most]);
                let count = self.b.select(is_short, count, most);
                return self.b.op(Op::Sar, &[left, count]);
            }
            _ => return self.floor_divide(operator == Remainder, left, right),
        };
        let result = self.b.op(op, &[left, right]);
        if matches!(operator, Add | Subtract) {
            self.require_in_range(result);
        }
        result
    }

    fn wide_product(&mut self, left: Value, right: Value) -> Value {
        let (low, high) =
            (self.b.op(Op::Imul, &[left, right]), self.b.op(Op::SmulHigh, &[left, right]));
        // The product fits if all bits from 62 up are the same.
        let top = self.b.op_int(Op::Sar, low, 62);
        let fits = self.b.op(Op::Ieq, &[top, high]);
        self.require(fits, Reason::Range);
        self.require_in_range(low);
        low
    }

    fn checked_count(&mut self, count: Value, limit: i64) -> Value {
        let is_valid = self.b.op_int(Op::Ult, count, limit);
        self.require(is_valid, Reason::Range);
        count
    }

    fn shift_left(&mut self, number: Value, count: Value) -> Value {
        let count = self.checked_count(count, 63);
        let shifted = self.b.op(Op::Shl, &[number, count]);
        let restored = self.b.op(Op::Sar, &[shifted, count]);
        let is_whole = self.b.op(Op::Ieq, &[restored, number]);
        self.require(is_whole, Reason::Range);
        self.require_in_range(shifted);
        shifted
    }

    fn floor_divide(&mut self, wants_remainder: bool, dividend: Value, divisor: Value) -> Value {
        // Minus one could take the quotient out of range.
        let successor = self.b.op_int(Op::Iadd, divisor, 1);
        let is_special = self.b.op_int(Op::Ult, successor, 2);
        let (is_plain, otherwise) = (self.b.not(is_special), self.otherwise(Reason::Range));
        let divisor = self.b.require_for(divisor, is_plain, otherwise);
        self.b.floor_divide(wants_remainder, dividend, divisor)
    }

    fn float_arithmetic(&mut self, operator: Operator, left: Value, right: Value) {
        let zero = self.b.float(0.0);
        let op = match operator {
            Add => Op::Fadd,
            Subtract => Op::Fsub,
            Multiply => Op::Fmul,
            Divide => {
                let is_zero = self.b.op(Op::Feq, &[right, zero]);
                self.require_not(is_zero, Reason::Range);
                Op::Fdiv
            }
            Power => {
                let power = self.b.call_routine(&POWER, &[left, right]);
                return self.complete_if_finite(power);
            }
            // Only other signs need a correction.
            Remainder => {
                for operand in [left, right] {
                    let is_positive = self.b.op(Op::Flt, &[zero, operand]);
                    self.require(is_positive, Reason::Range);
                }
                let remainder = self.b.call_routine(&FLOAT_REMAINDER, &[left, right]);
                return self.complete_if_finite(remainder);
            }
            _ => return self.b.fall_back(),
        };
        let result = self.b.op(op, &[left, right]);
        self.complete_with_float(result);
    }

    /// Any other result of the C library's may stand for an error.
    pub fn complete_if_finite(&mut self, result: Value) {
        let (size, infinity) = (self.b.op(Op::Fabs, &[result]), self.b.float(f64::INFINITY));
        let is_finite = self.b.op(Op::Flt, &[size, infinity]);
        self.require(is_finite, Reason::Range);
        self.complete_with_float(result);
    }

    pub fn negated(&mut self, number: Value) -> Value {
        let zero = self.b.int(0);
        let negated = self.b.op(Op::Isub, &[zero, number]);
        self.require_in_range(negated);
        negated
    }

    pub fn unary(&mut self) {
        let (value, negates) = (self.operand(0), self.i().op == UNARY_NEGATIVE);
        let is_handled =
            |[ty, _]: [TypeTag; 2]| ty == TypeTag::Int || (ty == TypeTag::Float && negates);
        self.by_types(&[value], is_handled, |this, [ty, _]| {
            if ty == TypeTag::Float {
                let number = this.float_of(value, ty);
                let negated = this.b.op(Op::Fneg, &[number]);
                return this.complete_with_float(negated);
            }
            let number = this.int_of(value);
            let result =
                if negates { this.negated(number) } else { this.b.op_int(Op::Ixor, number, -1) };
            this.complete_with_int(result);
        });
    }

    fn concatenate(&mut self, left: Value, right: Value) {
        self.append_in_place(left, right);
        let joined = self.b.call_routine(&JOIN_STRINGS, &[left, right]);
        let joined = self.require_allocated(joined, Some(Class::str()));
        self.complete(&[joined]);
    }
}
