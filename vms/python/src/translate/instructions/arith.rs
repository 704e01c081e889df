//! Arithmetic and bitwise operators. Whatever would raise, or needs a big int, fails a guard.

use crate::bytecode::Instruction;
use crate::bytecode::Opcode::UNARY_NEGATIVE;
use crate::bytecode::Operator::{self, *};
use crate::translate::numbers::{is_int, is_number};
use crate::translate::prelude::*;
use crate::translate::routines::{
    FLOAT_REMAINDER, JOIN_SEQUENCES, JOIN_STRINGS, POWER, REPEAT_ITEM, REPEAT_SEQUENCE,
};

fn is_sequence(ty: TypeTag) -> bool {
    matches!(ty, TypeTag::Str | TypeTag::List | TypeTag::Tuple)
}

pub fn has_fast_path(i: Instruction, types: [TypeTag; 2]) -> bool {
    match Operator::of(i.arg) {
        // In place, that changes the list.
        _ if types[0] == TypeTag::List && i.in_place_name().is_some() => false,
        Add if is_sequence(types[0]) => types[0] == types[1],
        Multiply if is_sequence(types[0]) => types[1] == TypeTag::Int,
        And | Or | Xor | ShiftLeft | ShiftRight => types.into_iter().all(is_int),
        MatrixMultiply | Subscript => false,
        _ => types.into_iter().all(is_number),
    }
}

impl Translator<'_, '_> {
    pub fn arithmetic(&mut self, operator: Operator) {
        if self.has_only_instances() {
            return self.operate_on_instance();
        }
        let (i, left, right) = (self.i(), self.operand(0), self.operand(1));
        let is_handled = |types| has_fast_path(i, types);
        self.by_types(&[left, right], is_handled, |this, types| {
            if types == [TypeTag::Str; 2] {
                return this.concatenate(left, right);
            } else if is_sequence(types[0]) {
                let (routine, left) = match this.parts_of(left) {
                    _ if operator == Add => (&JOIN_SEQUENCES, left),
                    Some((layout, items)) if *layout == Layout::List(1) => (&REPEAT_ITEM, items[0]),
                    _ => (&REPEAT_SEQUENCE, left),
                };
                let made = this.b.call_routine(routine, &[left, right]);
                return this.complete_unless_null(made, types[0].class());
            } else if !types.into_iter().all(is_int) {
                let (left, right) = (this.float_of(left, types[0]), this.float_of(right, types[1]));
                return this.float_arithmetic(operator, left, right);
            }
            let (left, right) = (this.int_of(left), this.int_of(right));
            if types == [TypeTag::Bool; 2] && matches!(operator, And | Or | Xor) {
                let bit = this.on_ints(operator, left, right);
                let is_set = this.test(bit, Op::Ieq, 1);
                return this.complete_with_truth(is_set);
            }
            this.int_arithmetic(operator, left, right);
        });
    }

    fn int_arithmetic(&mut self, operator: Operator, left: Value, right: Value) {
        let result = match (operator, self.b.as_int(right)) {
            (Divide, _) => {
                let (left, right) = (self.exact_float(left), self.exact_float(right));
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
                self.require_within(left, (1 << 30) + 1);
                self.require_within(right, (1 << 30) + 1);
                Op::Imul
            }
            ShiftLeft => return self.shift_left(left, right),
            ShiftRight => {
                self.require_op(right, Op::Ult, i64::MAX, Reason::Range);
                let (is_short, most) = (self.test(right, Op::Ult, 63), self.b.int(63));
                let count = self.b.select(is_short, right, most);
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
        let [low, high] = [Op::Imul, Op::SmulHigh].map(|op| self.b.op(op, &[left, right]));
        // The product fits if all bits from 62 up are the same.
        let top = self.b.op_int(Op::Sar, low, 62);
        self.require_op(top, Op::Ieq, high, Reason::Range);
        self.require_in_range(low);
        low
    }

    fn shift_left(&mut self, number: Value, count: Value) -> Value {
        self.require_op(count, Op::Ult, 63, Reason::Range);
        let shifted = self.b.op(Op::Shl, &[number, count]);
        let restored = self.b.op(Op::Sar, &[shifted, count]);
        self.require_op(restored, Op::Ieq, number, Reason::Range);
        self.require_in_range(shifted);
        shifted
    }

    fn floor_divide(&mut self, wants_remainder: bool, dividend: Value, divisor: Value) -> Value {
        // Zero raises, and minus one could take the quotient out of range.
        let successor = self.b.op_int(Op::Iadd, divisor, 1);
        let is_special = self.b.op_int(Op::Ult, successor, 2);
        let is_plain = self.b.not(is_special);
        let divisor = self.require_for(divisor, is_plain, Reason::Range);
        self.b.floor_divide(wants_remainder, dividend, divisor)
    }

    fn float_arithmetic(&mut self, operator: Operator, left: Value, right: Value) {
        let zero = self.b.float(0.0);
        let op = match operator {
            Add => Op::Fadd,
            Subtract => Op::Fsub,
            Multiply => Op::Fmul,
            Divide => {
                let is_zero = self.test(right, Op::Feq, zero);
                self.require_not(is_zero, Reason::Range);
                Op::Fdiv
            }
            Power => {
                let power = self.b.call_routine(&POWER, &[left, right]);
                return self.complete_if_finite(power);
            }
            // C's `fmod` agrees with Python where both operands are positive.
            Remainder => {
                for operand in [left, right] {
                    self.require_op(zero, Op::Flt, operand, Reason::Range);
                }
                let remainder = self.b.call_routine(&FLOAT_REMAINDER, &[left, right]);
                return self.complete_if_finite(remainder);
            }
            _ => return self.b.fall_back(),
        };
        let result = self.b.op(op, &[left, right]);
        self.complete_with_float(result);
    }

    /// Guards a result of the C library's, since an infinity or a NaN may stand for an error that Python raises.
    pub fn complete_if_finite(&mut self, result: Value) {
        let (size, infinity) = (self.b.op(Op::Fabs, &[result]), self.b.float(f64::INFINITY));
        self.require_op(size, Op::Flt, infinity, Reason::Range);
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
        let handled: &[_] = if negates { &[TypeTag::Int, TypeTag::Float] } else { &[TypeTag::Int] };
        self.by_type(value, handled, |this, ty| {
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
