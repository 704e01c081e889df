//! Seeded programs that jump anywhere, call, and change their globals and the kinds of their slots.

use crate::bytecode::Instruction::{self, *};
use crate::bytecode::Operator::*;
use crate::bytecode::Source;
use crate::programs::int;
use crate::value::Value;

const FUNCTIONS: u32 = 4;
const GLOBALS: u32 = 2;
/// The slots below this are variables.
const CHECKSUM: u32 = 4;
/// Each jump uses some up, so that every loop ends.
const FUEL: u32 = 5;
const TEMPORARY: u32 = 6;
/// Every statement is padded to this many instructions, so that jumps know their targets.
const STATEMENT: u32 = 7;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as u32 % limit
    }

    fn number(&mut self) -> Value {
        match self.below(8) {
            0 => Value::float(f64::from(self.below(9)) / 4.0),
            1 => Value::int(i32::MAX - self.below(50) as i32),
            _ => Value::int(self.below(9) as i32 - 3),
        }
    }

    fn statement(&mut self, function: u32, next: u32, target: u32) -> Vec<Instruction> {
        let ([a, b, c], t) = ([(); 3].map(|()| self.below(CHECKSUM)), TEMPORARY);
        let global = self.below(GLOBALS) as usize;
        let mut code = match self.below(12) {
            0 => vec![Const(a, self.number())],
            1 => vec![Move(t, a), Move(a, b), Move(b, t)],
            2 => vec![GetGlobal(a, global)],
            3 => vec![SetGlobal(global, a)],
            4 => vec![Const(t, self.number()), Binary(Mul, a, b, t)],
            5 | 6 if function + 1 < FUNCTIONS => {
                let callee = function + 1 + self.below(FUNCTIONS - function - 1);
                vec![
                    Const(t, Value::function(callee as usize)),
                    Move(t + 1, b),
                    Call(t),
                    Move(a, t),
                ]
            }
            7..10 => {
                let burn = [int(t, 1), Binary(Sub, FUEL, FUEL, t), Binary(Less, t, t, FUEL)];
                let jump = [JumpUnless(t, next), Binary(Less, t, a, b), JumpUnless(t, target)];
                return [burn, jump].concat();
            }
            choice => vec![Binary(if choice == 10 { Sub } else { Add }, a, b, c)],
        };
        code.push(Binary(Sub, CHECKSUM, a, CHECKSUM));
        code
    }

    fn function(&mut self, function: u32) -> Source {
        let mut code: Vec<_> = (1..=CHECKSUM).map(|slot| Const(slot, self.number())).collect();
        code.push(int(FUEL, if function == 0 { 40 } else { 4 }));
        if function == 0 {
            code.extend((0..GLOBALS as usize).map(|global| SetGlobal(global, 1)));
        }
        let (start, count) = (code.len() as u32, 2 + self.below(10));
        for index in 1..=count {
            let (next, target) =
                (start + STATEMENT * index, start + STATEMENT * self.below(count + 1));
            code.extend(self.statement(function, next, target));
            code.resize(next as usize, Jump(next));
        }
        code.push(Return(CHECKSUM));
        ("random", code)
    }
}

pub fn program(seed: u64) -> Vec<Source> {
    let mut random = Random(seed);
    (0..FUNCTIONS).map(|function| random.function(function)).collect()
}
