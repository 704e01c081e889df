//! Replaces a division by a constant with a multiplication by its scaled reciprocal, and shifts.
//!
//! A hardware division takes many times as long as a multiplication. Let `m` be `2^p / d`, rounded
//! up. Then `x * m >> p` is the quotient for every `x` up to `2^n`, if `m * d` exceeds `2^p` by at
//! most `2^(p - n)` (Granlund and Montgomery, 1994).
//!
//! It runs after `infer_ranges`, which can bound a division but not the sequence that replaces it.

use super::fold::fold;
use super::substitution::Substitution;
use crate::ir::*;

struct Emitter<'a> {
    graph: &'a mut Graph,
    block: Block,
    site: Site,
}

pub(super) fn run(unit: &mut Unit) {
    let (mut substitution, graph) = (Substitution::new(&unit.graph), &mut unit.graph);
    for position in 0..graph.layout.len() {
        let block = graph.layout[position];
        if graph.blocks[block].nodes.iter().all(|&value| known_divisor(graph, value).is_none()) {
            continue;
        }
        for value in std::mem::take(&mut graph.blocks[block].nodes) {
            let Some(divisor) = known_divisor(graph, value) else {
                graph.blocks[block].nodes.push(value);
                continue;
            };
            let Node { op, args, site, .. } = graph[value].clone();
            substitution
                .replace(value, Emitter { graph, block, site }.divide(op, args[0], divisor));
        }
    }
    substitution.apply(graph);
}

fn known_divisor(graph: &Graph, value: Value) -> Option<i64> {
    let Node { op: Op::Sdiv | Op::Srem | Op::Udiv, args, .. } = &graph[value] else { return None };
    graph.as_int(args[1]).filter(|&divisor| divisor != 0)
}

/// The multiplier for `2^power`, and whether it is exact for dividends up to `2^bits`.
fn reciprocal(divisor: u64, power: u32, bits: u32) -> (i64, bool) {
    let multiplier = (1u128 << power) / u128::from(divisor) + 1;
    let excess = multiplier * u128::from(divisor) - (1 << power);
    (multiplier as i64, excess <= 1 << (power - bits))
}

impl Emitter<'_> {
    fn op(&mut self, op: Op, left: Value, right: Value) -> Value {
        let mut node = Node::plain(op, &[left, right]).at(self.site);
        fold(self.graph, &mut node).unwrap_or_else(|| self.graph.append(self.block, node))
    }

    fn with_int(&mut self, op: Op, left: Value, right: impl Into<i64>) -> Value {
        let right = self.graph.int(right.into());
        self.op(op, left, right)
    }

    fn divide(&mut self, op: Op, dividend: Value, divisor: i64) -> Value {
        if op == Op::Udiv {
            return self.unsigned_quotient(dividend, divisor as u64);
        }
        let quotient = self.signed_quotient(dividend, divisor.unsigned_abs());
        if op == Op::Srem {
            let multiple = self.with_int(Op::Imul, quotient, divisor.wrapping_abs());
            return self.op(Op::Isub, dividend, multiple);
        }
        let zero = self.graph.int(0);
        if divisor < 0 { self.op(Op::Isub, zero, quotient) } else { quotient }
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let log = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.with_int(Op::Shr, dividend, log);
        }
        let high = match reciprocal(divisor, 64 + log, 64) {
            (multiplier, true) => self.with_int(Op::UmulHigh, dividend, multiplier),
            _ => {
                // The next multiplier has 65 bits. Its top bit adds the dividend, and the sum is
                // halved without overflow.
                let shortfall = (2u128 << log) - u128::from(divisor);
                let low_bits = (shortfall << 64) / u128::from(divisor) + 1;
                let high = self.with_int(Op::UmulHigh, dividend, low_bits as i64);
                let gap = self.op(Op::Isub, dividend, high);
                let half = self.with_int(Op::Shr, gap, 1);
                self.op(Op::Iadd, high, half)
            }
        };
        self.with_int(Op::Shr, high, log)
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        if divisor == 1 {
            return dividend;
        }
        let (log, sign) = (divisor.ilog2(), self.with_int(Op::Sar, dividend, 63));
        if divisor.is_power_of_two() {
            let bias = self.with_int(Op::Shr, sign, 64 - log);
            let biased = self.op(Op::Iadd, dividend, bias);
            return self.with_int(Op::Sar, biased, log);
        }
        let floored = match reciprocal(divisor, 63 + log, 63) {
            (multiplier, true) => {
                let high = self.with_int(Op::SmulHigh, dividend, multiplier);
                self.with_int(Op::Sar, high, log - 1)
            }
            _ => {
                // The next multiplier reads as negative, which takes the dividend off the product.
                let (multiplier, _) = reciprocal(divisor, 64 + log, 63);
                let high = self.with_int(Op::SmulHigh, dividend, multiplier);
                let restored = self.op(Op::Iadd, high, dividend);
                self.with_int(Op::Sar, restored, log)
            }
        };
        self.op(Op::Isub, floored, sign)
    }
}
