//! Interval arithmetic on 64-bit integers, for `infer_ranges`.
//!
//! Invariant: the interval of a result contains every value that the operation can give,
//! wrap-around included. If a result may wrap, nothing is known of it.

use crate::ir::Op;

/// The integers from `low` to `high`, both included. It is never empty. The bounds have 128 bits,
/// so that a result can be computed first and checked for overflow afterwards.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Default for Interval {
    fn default() -> Interval {
        Interval::ANY
    }
}

impl Interval {
    pub const ANY: Interval = Interval::new(i64::MIN as i128, i64::MAX as i128);
    pub const UNSIGNED: Interval = Interval::new(0, u64::MAX as i128);

    pub const fn new(low: i128, high: i128) -> Interval {
        Interval { low, high }
    }

    pub fn exactly(number: i64) -> Interval {
        Interval::new(number.into(), number.into())
    }

    pub fn single(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low as i64)
    }

    pub fn is_within(self, other: Interval) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn plus(self, addend: i128) -> Interval {
        Interval::new(self.low + addend, self.high + addend)
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn intersection(self, other: Interval) -> Option<Interval> {
        let both = Interval::new(self.low.max(other.low), self.high.min(other.high));
        (both.low <= both.high).then_some(both)
    }

    /// Without `number`, if that lies at an end.
    pub fn without(self, number: i64) -> Interval {
        let is_at = |end| i128::from(self.low < self.high && end == i128::from(number));
        Interval::new(self.low + is_at(self.low), self.high - is_at(self.high))
    }

    /// What is left once the numbers wrap around at 64 bits.
    pub fn wrapped(self) -> Interval {
        if self.is_within(Interval::ANY) { self } else { Interval::ANY }
    }

    /// The same bits, read without a sign.
    pub fn unsigned(self) -> Interval {
        let readings = [self, self.plus(1 << 64)];
        readings
            .into_iter()
            .find(|it| it.is_within(Interval::UNSIGNED))
            .unwrap_or(Interval::UNSIGNED)
    }

    /// The range of an operation that is monotonic in each operand, and so has its extremes at the
    /// corners.
    fn by_corners(a: Interval, b: Interval, op: impl Fn(i128, i128) -> i128) -> Interval {
        let corners = [op(a.low, b.low), op(a.low, b.high), op(a.high, b.low), op(a.high, b.high)];
        corners.into_iter().map(|it| Interval::new(it, it)).reduce(Interval::union).unwrap_or(a)
    }

    pub fn of_result(op: Op, a: Interval, b: Interval) -> Interval {
        let counts = Interval::new(0, 63);
        let count = if b.is_within(counts) { b } else { counts };
        let result = match op {
            Op::Iadd => Interval::new(a.low + b.low, a.high + b.high),
            Op::Isub => Interval::new(a.low - b.high, a.high - b.low),
            Op::Imul => Interval::by_corners(a, b, |a, b| a * b),
            Op::Shl => Interval::by_corners(a, count, |a, count| a << count),
            Op::Sar => Interval::by_corners(a, count, |a, count| a >> count),
            Op::Shr => Interval::by_corners(a.unsigned(), count, |a, count| a >> count),
            Op::Iand if a.low >= 0 || b.low >= 0 => {
                Interval::new(0, a.unsigned().high.min(b.unsigned().high))
            }
            Op::Ior | Op::Ixor if a.low >= 0 && b.low >= 0 => {
                Interval::new(0, ((a.high | b.high) as u128 + 1).next_power_of_two() as i128 - 1)
            }
            Op::Sdiv if b.low > 0 || b.high < 0 => Interval::by_corners(a, b, |a, b| a / b),
            Op::Udiv if b.low > 0 => Interval::by_corners(a.unsigned(), b, |a, b| a / b),
            Op::Srem => {
                let most = (b.low.abs().max(b.high.abs()) - 1).max(0);
                Interval::new(a.low.clamp(-most, 0), a.high.clamp(0, most))
            }
            _ => Interval::ANY,
        };
        result.wrapped()
    }

    pub fn are_equal(a: Interval, b: Interval) -> Option<bool> {
        if a.intersection(b).is_none() { Some(false) } else { Some(a.single()? == b.single()?) }
    }

    /// Whether `a + gap <= b` holds for all of their numbers, or for none.
    pub fn is_below(a: Interval, b: Interval, gap: i128) -> Option<bool> {
        let always = a.high + gap <= b.low;
        (always || a.low + gap > b.high).then_some(always)
    }
}
