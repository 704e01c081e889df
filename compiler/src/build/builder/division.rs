//! Division that rounds down, as many guest languages have it.

use super::Builder;
use crate::ir::{Op, Value};

impl Builder {
    /// Divides integers, rounding down. Returns the quotient, or else the remainder, which has the
    /// divisor's sign. The host must have ruled out a divisor of zero, and overflow.
    pub fn floor_divide(
        &mut self,
        wants_remainder: bool,
        dividend: Value,
        divisor: Value,
    ) -> Value {
        let known = self.graph().as_int(self.graph().unrefined(divisor)).filter(|&it| it > 0);
        if let Some(power) = known.filter(|divisor| divisor.count_ones() == 1) {
            return match wants_remainder {
                true => self.op_int(Op::Iand, dividend, power - 1),
                false => self.op_int(Op::Sar, dividend, power.trailing_zeros().into()),
            };
        }
        let quotient = self.op(Op::Sdiv, &[dividend, divisor]);
        let product = self.op(Op::Imul, &[quotient, divisor]);
        let remainder = self.op(Op::Isub, &[dividend, product]);
        // All ones if the division rounded up: there is a remainder, and its sign is not the
        // divisor's.
        let sign = match known {
            Some(_) => remainder,
            None => {
                let (is_exact, signs) =
                    (self.op_int(Op::Ieq, remainder, 0), self.op(Op::Ixor, &[remainder, divisor]));
                self.select(is_exact, remainder, signs)
            }
        };
        let rounded_up = self.op_int(Op::Sar, sign, 63);
        let (base, correction) = match wants_remainder {
            true => (remainder, self.op(Op::Iand, &[rounded_up, divisor])),
            false => (quotient, rounded_up),
        };
        self.op(Op::Iadd, &[base, correction])
    }
}
