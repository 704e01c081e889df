//! The math library.

use super::{Results, Translator};
use crate::abi::Name;
use crate::runtime::builtins::Math;
use crate::runtime::*;
use crate::schema::*;
use jitd_agent::Routine;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Value};
use std::f64::consts::PI;

/// A function of the C library, and Rust's way to call the same one for a constant.
type Elementary = (&'static Routine, fn(f64) -> f64);

fn elementary(function: Math) -> Option<Elementary> {
    Some(match function {
        Math::Acos => (&ACOS, f64::acos),
        Math::Asin => (&ASIN, f64::asin),
        Math::Cos => (&COS, f64::cos),
        Math::Exp => (&EXP, f64::exp),
        Math::Log => (&LOG, f64::ln),
        Math::Sin => (&SIN, f64::sin),
        Math::Tan => (&TAN, f64::tan),
        _ => return None,
    })
}

impl Translator<'_, '_> {
    pub fn math_function(&mut self, function: Math, args: &[Value]) -> Option<Results> {
        let result = match (function, args) {
            (Math::Max | Math::Min, &[first, ref rest @ ..]) => {
                let first = self.first_argument(first, NUMBERS);
                rest.iter().fold(first, |best, &next| self.extreme(function, best, next))
            }
            (Math::Type, &[value]) => return Some(Results::string(self.number_type(value))),
            (Math::Abs, &[number]) => {
                let number = self.first_argument(number, NUMBERS);
                self.by_number_kind(number, Self::absolute, |this, x| this.b.op(Op::Fabs, &[x]))
            }
            (Math::Ceil | Math::Floor | Math::ToInteger, &[number]) => {
                let number = self.first_argument(number, NUMBERS);
                let round = |this: &mut Self, float| this.float_to_integer(function, float);
                self.by_number_kind(number, |_, integer| integer, round)
            }
            (Math::Fmod, &[dividend, divisor]) => self.truncated_remainder(dividend, divisor),
            (Math::Ult, &[left, right]) => {
                let operands = [left, right].map(|number| self.integer_argument(number));
                let is_below = self.b.op(Op::Ult, &operands);
                self.boolean(is_below)
            }
            (Math::Sqrt, &[number]) => {
                let float = self.first_float(number);
                self.b.op(Op::Fsqrt, &[float])
            }
            (Math::Deg | Math::Rad, &[angle]) => {
                let factor = if function == Math::Deg { 180.0 / PI } else { PI / 180.0 };
                let operands = [self.first_float(angle), self.b.float(factor)];
                self.b.op(Op::Fmul, &operands)
            }
            (Math::Atan, &[y, ref x @ ..]) => {
                let x = x.first().copied().unwrap_or_else(|| self.b.float(1.0));
                let operands = [self.first_float(y), self.float_argument(x)];
                match operands.map(|operand| self.b.as_float(operand)) {
                    [Some(y), Some(x)] => self.b.float(y.atan2(x)),
                    _ => self.b.call_routine(&ATAN2, &operands),
                }
            }
            (Math::Log, &[number, base]) => {
                let operands = [self.first_float(number), self.float_argument(base)];
                self.b.call_routine(&LOG_TO_BASE, &operands)
            }
            (_, &[number]) => {
                let ((routine, evaluate), float) =
                    (elementary(function)?, self.first_float(number));
                match self.b.as_float(float).map(evaluate).filter(|it| !it.is_nan()) {
                    Some(constant) => self.b.float(constant),
                    None => self.b.call_routine(routine, &[float]),
                }
            }
            _ => return None,
        };
        Some(result.into())
    }

    fn first_float(&mut self, number: Value) -> Value {
        let number = self.first_argument(number, NUMBERS);
        self.convert_to_float(number, |_, _| {})
    }

    fn float_argument(&mut self, number: Value) -> Value {
        let number = self.require_argument(number, NUMBERS);
        self.convert_to_float(number, |_, _| {})
    }

    fn absolute(&mut self, integer: Value) -> Value {
        let (is_negative, negated) = (self.b.op_int(Op::Ilt, integer, 0), self.negate(integer));
        self.b.select(is_negative, negated, integer)
    }

    fn float_to_integer(&mut self, function: Math, float: Value) -> Value {
        if function == Math::ToInteger {
            let (integer, nil) = (self.b.op(Op::FloatToInt, &[float]), self.b.singleton(NIL));
            let back = self.b.op(Op::IntToFloat, &[integer]);
            let is_exact = self.b.op(Op::Feq, &[back, float]);
            return self.b.select(is_exact, integer, nil);
        }
        let rounding = if function == Math::Floor { Op::Ffloor } else { Op::Fceil };
        let rounded = self.b.op(rounding, &[float]);
        let integer = self.b.op(Op::FloatToInt, &[rounded]);
        let is_out_of_range = self.b.op_int(Op::Ieq, integer, i64::MIN);
        self.guard_not(is_out_of_range, Reason::Range);
        integer
    }

    /// Handles two numbers of one kind. The first wins a tie.
    fn extreme(&mut self, function: Math, left: Value, right: Value) -> Value {
        let pick = |kind, less| {
            move |this: &mut Self, left: Value| {
                let right = this.require_argument(right, kind);
                let operands = if function == Math::Max { [left, right] } else { [right, left] };
                let right_wins = this.b.op(less, &operands);
                let [left, right] = [left, right].map(|number| this.b.unboxed(number));
                this.b.select(right_wins, right, left)
            }
        };
        self.by_number_kind(left, pick(INTEGER, Op::Ilt), pick(FLOAT, Op::Flt))
    }

    fn truncated_remainder(&mut self, dividend: Value, divisor: Value) -> Value {
        let operands =
            [self.first_argument(dividend, NUMBERS), self.require_argument(divisor, NUMBERS)];
        let floats = self.b.label();
        let [dividend, divisor] =
            operands.map(|number| self.b.require_kind(number, INTEGER, Otherwise::Goto(floats)));
        let divisor = self.guard_divisor(divisor);
        let remainder = self.b.op(Op::Srem, &[dividend, divisor]);
        self.or_else(remainder, floats, |this| {
            let operands = operands.map(|number| this.convert_to_float(number, |_, _| {}));
            this.b.call_routine(&FLOAT_REMAINDER, &operands)
        })
    }

    fn number_type(&mut self, value: Value) -> Value {
        let names = [(INTEGER, Name::Integer), (FLOAT, Name::Float)]
            .map(|(kind, name)| (kind, self.jit.global.name(name)));
        let expected = self.only_compared_with();
        if let Some(&(kind, name)) = names.iter().find(|&&(_, name)| Some(name) == expected) {
            let has_kind = self.b.is_kind(value, kind);
            return self.placeholder(has_kind, name);
        }
        names.into_iter().fold(self.b.singleton(NIL), |otherwise, (kind, name)| {
            let (has_kind, name) = (self.b.is_kind(value, kind), self.string_constant(name));
            self.b.select(has_kind, name, otherwise)
        })
    }
}
