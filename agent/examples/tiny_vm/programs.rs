//! Programs to run. Each takes a count as its argument.

use crate::bytecode::Instruction::{self, *};
use crate::bytecode::Operator::*;
use crate::bytecode::Source;
use crate::value::Value;

/// The slots of [`counting`]. A body may use those from [`FREE`] on.
pub const LIMIT: u32 = 0;
pub const INDEX: u32 = 1;
pub const TOTAL: u32 = 2;
pub const ONE: u32 = 3;
pub const FREE: u32 = 4;

pub fn int(to: u32, number: i32) -> Instruction {
    Const(to, Value::int(number))
}

/// `total = 0; setup; for index in 0..limit { body }; return total`. Jumps in `body` count from its
/// start.
pub fn counting(name: &'static str, setup: &[Instruction], body: &[Instruction]) -> Source {
    let mut code = [&[int(INDEX, 0), int(TOTAL, 0), int(ONE, 1)], setup].concat();
    let (header, start) = (code.len() as u32, code.len() as u32 + 2);
    code.extend([
        Binary(Less, FREE, INDEX, LIMIT),
        JumpUnless(FREE, start + body.len() as u32 + 2),
    ]);
    code.extend(body.iter().map(|&instruction| match instruction {
        Jump(target) => Jump(start + target),
        JumpUnless(test, target) => JumpUnless(test, start + target),
        other => other,
    }));
    code.extend([Binary(Add, INDEX, INDEX, ONE), Jump(header), Return(TOTAL)]);
    (name, code)
}

/// Repeats `total = square(index) * 0.5 - total`, with the function and the factor in globals.
pub fn alternating_squares() -> Vec<Source> {
    let setup = [
        Const(4, Value::function(1)),
        SetGlobal(0, 4),
        Const(4, Value::float(0.5)),
        SetGlobal(1, 4),
        Const(TOTAL, Value::float(0.0)),
    ];
    let body = [
        GetGlobal(4, 0),
        Move(5, INDEX),
        Call(4),
        GetGlobal(5, 1),
        Binary(Mul, 4, 4, 5),
        Binary(Sub, TOTAL, 4, TOTAL),
    ];
    vec![counting("main", &setup, &body), ("square", vec![Binary(Mul, 0, 0, 0), Return(0)])]
}
