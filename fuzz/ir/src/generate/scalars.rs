//! Integers, floats and conditions.

use super::{Generator, constants};
use jitd_compiler::ir::*;

/// Whether any operands will do for the op. Such an op needs no recipe of its own.
fn is_total(op: Op) -> bool {
    let is_scalar = |it: &Operand| matches!(it, Operand::Int | Operand::Float | Operand::Bool);
    op.is(Traits::PURE)
        && op.imm() == ImmKind::None
        && !op.operands().is_empty()
        && op.operands().iter().chain([&op.result()]).all(is_scalar)
}

impl Generator {
    pub(super) fn int(&mut self) -> Value {
        match self.recall(|scope| &scope.ints) {
            Some(known) if !self.one_in(6) => known,
            _ if self.one_in(12) => {
                let key = self.any(&self.declared.keys.clone());
                self.unit.graph.symbol(key)
            }
            _ => self.int_constant(),
        }
    }

    fn int_constant(&mut self) -> Value {
        self.unit.graph.int(constants::int(&mut self.rng))
    }

    pub(super) fn float(&mut self) -> Value {
        match self.recall(|scope| &scope.floats) {
            Some(known) if !self.one_in(5) => known,
            None if self.rng.bool() => self.load_of(Type::Float),
            _ => self.unit.graph.float(constants::float(&mut self.rng)),
        }
    }

    pub(super) fn condition(&mut self) -> Value {
        match self.recall(|scope| &scope.bools) {
            Some(known) if self.rng.bool() => known,
            _ if self.one_in(16) => self.unit.graph.bool(self.rng.bool()),
            _ => self.new_condition(),
        }
    }

    pub(super) fn new_condition(&mut self) -> Value {
        let condition = match self.rng.u8(..8) {
            0 => {
                let (value, kinds) = (self.guest(), self.some_kinds());
                self.add(Op::IsKind, Type::Bool, Imm::Kinds(kinds), &[value])
            }
            // The back end tests and compares these in memory.
            1 => {
                let (word, mask) = (self.load_of(Type::Int), self.int_constant());
                let masked = self.plain(Op::Iand, &[word, mask]);
                self.with_int(Op::Ieq, masked, 0)
            }
            2 => {
                let mut operands = [self.load_of(Type::Int), self.int_constant()];
                self.rng.shuffle(&mut operands);
                let op = self.any(&[Op::Ieq, Op::Ilt, Op::Ile, Op::Ult]);
                self.plain(op, &operands)
            }
            _ => return self.total_op(Operand::Bool),
        };
        self.offer(condition);
        condition
    }

    /// A condition that holds on most runs, so that the code below a guard is reached.
    pub(super) fn likely(&mut self) -> Value {
        if self.one_in(8) {
            return self.condition();
        }
        let (value, rare) = (self.int(), self.rng.i64(-8..8));
        let is_rare = self.with_int(Op::Ieq, value, rare);
        let mut likely = self.plain(Op::Not, &[is_rare]);
        if self.one_in(4) {
            let other = self.condition();
            likely = self.plain(Op::Or, &[other, likely]);
        }
        self.offer(likely);
        likely
    }

    fn total_op(&mut self, result: Operand) -> Value {
        let op = loop {
            let op = self.any(Op::ALL);
            if op.result() == result && is_total(op) {
                break op;
            }
        };
        // Neighbouring constants are where a fold is most likely to be off by one.
        let near = self.one_in(8).then(|| constants::int(&mut self.rng));
        let operands = op.operands().iter().enumerate().map(|(index, operand)| match operand {
            Operand::Int if let Some(near) = near => {
                self.unit.graph.int(near.wrapping_add(self.rng.i64(0..2)))
            }
            Operand::Int if index > 0 && self.one_in(3) => self.int_constant(),
            Operand::Int if self.one_in(8) => self.load_of(Type::Int),
            Operand::Float if self.one_in(8) => self.load_of(Type::Float),
            Operand::Int => self.int(),
            Operand::Float => self.float(),
            _ => self.condition(),
        });
        let operands: Vec<Value> = operands.collect();
        let value = self.plain(op, &operands);
        self.offer(value);
        value
    }

    pub(super) fn integer_op(&mut self) {
        self.total_op(Operand::Int);
    }

    pub(super) fn float_op(&mut self) {
        self.total_op(Operand::Float);
    }

    /// The divisor is neither 0 nor, unless that is harmless, -1.
    pub(super) fn division(&mut self) {
        let (op, dividend) = (self.any(&[Op::Sdiv, Op::Srem, Op::Udiv]), self.int());
        let divisor = if self.rng.bool() {
            let number = constants::int(&mut self.rng);
            let is_unsafe = number == 0 || number == -1 && op != Op::Udiv;
            self.unit.graph.int(if is_unsafe { 1 } else { number })
        } else {
            let (divisor, one) = (self.int(), self.unit.graph.int(1));
            let next = self.with_int(Op::Iadd, divisor, 1);
            let is_safe = self.plain(Op::Ult, &[one, next]);
            match self.one_in(3) {
                true => self.guard_value(is_safe, divisor),
                false => self.add(Op::Select, Type::Int, Imm::None, &[is_safe, divisor, one]),
            }
        };
        let result = self.plain(op, &[dividend, divisor]);
        self.offer(result);
    }

    pub(super) fn select(&mut self) {
        let ty = self.any_type();
        let operands = [self.condition(), self.value(ty), self.value(ty)];
        let chosen = self.add(Op::Select, ty, Imm::None, &operands);
        self.offer(chosen);
    }

    /// All that is known of the stack pointer is that it is aligned, and far from zero.
    pub(super) fn stack_check(&mut self) {
        let (stack, any) = (self.plain(Op::StackPointer, &[]), self.int());
        let mut operands = [stack, self.with_int(Op::Iand, any, 0xFFFF)];
        self.rng.shuffle(&mut operands);
        let known = match self.one_in(4) {
            true => self.stack_misalignment(),
            false => self.plain(Op::Ult, &operands),
        };
        self.offer(known);
    }

    /// A zero that the compiler cannot foresee.
    pub(super) fn stack_misalignment(&mut self) -> Value {
        let stack = self.plain(Op::StackPointer, &[]);
        self.with_int(Op::Iand, stack, 15)
    }

    /// An integer that depends on the last `count` values of each type, which keeps them alive.
    pub(super) fn digest(&mut self, count: usize) -> Value {
        let scope = &self.scope;
        let parts = [&scope.ints, &scope.floats, &scope.bools];
        let values: Vec<Value> =
            parts.iter().flat_map(|part| part.iter().rev().take(count)).copied().collect();
        let mut sum = self.int();
        for value in values {
            let word = match self.ty(value) {
                Type::Float => self.plain(Op::BitsOf, &[value]),
                Type::Bool => {
                    let operands = [value, self.int_constant(), self.int_constant()];
                    self.add(Op::Select, Type::Int, Imm::None, &operands)
                }
                _ => value,
            };
            let op = self.any(&[Op::Iadd, Op::Isub, Op::Ixor]);
            sum = self.plain(op, &[sum, word]);
        }
        sum
    }
}
