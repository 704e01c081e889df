//! Comparisons of one value with neighbouring numbers, where a range that is off by one shows.

use super::{Generator, constants};
use jitd_compiler::ir::*;

impl Generator {
    pub(super) fn related_comparisons(&mut self) {
        let value = self.int();
        let bound =
            if self.one_in(3) { constants::int(&mut self.rng) } else { self.rng.i64(-1..4) };
        let condition = self.comparison_near(value, bound);
        self.either_way(condition, |generator| {
            let related = generator.comparison_near(value, bound);
            let arms = [1, 2].map(|number| generator.unit.graph.int(number));
            let shown =
                generator.add(Op::Select, Type::Int, Imm::None, &[related, arms[0], arms[1]]);
            generator.show(shown);
        });
    }

    fn comparison_near(&mut self, mut value: Value, bound: i64) -> Value {
        if self.rng.bool() {
            use Op::*;
            let op = self
                .any(&[Iadd, Iadd, Isub, Imul, Iand, Ior, Ixor, Shl, Shr, Sar, Sdiv, Srem, Udiv]);
            let operand = self.any(&[1, 2, 3, 63, -2]);
            value = self.with_int(op, value, operand);
        }
        let mut operands = [value, self.unit.graph.int(bound.wrapping_add(self.rng.i64(-1..=1)))];
        self.rng.shuffle(&mut operands);
        let op = self.any(&[Op::Ieq, Op::Ilt, Op::Ile, Op::Ult]);
        self.plain(op, &operands)
    }
}
