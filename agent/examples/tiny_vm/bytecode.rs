//! The instructions, and what the builder must know of each.

use crate::value::Value;
use jitd_agent::build::{Flow, Step};
use jitd_agent::ir::{Pc, Slot};

/// The most slots that a frame has.
pub const FRAME_SIZE: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// These three give a float where an integer result does not fit 32 bits.
    Add,
    Sub,
    Mul,
    Less,
    /// Of integers only, and fails on zero.
    Rem,
}

/// Numbers are slots, destination first. A slot is written before it is read.
#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Const(u32, Value),
    Move(u32, u32),
    Binary(Operator, u32, u32, u32),
    GetGlobal(u32, usize),
    SetGlobal(usize, u32),
    Jump(Pc),
    JumpUnless(u32, Pc),
    /// Replaces a function with its result. The callee's frame starts at the next slot, which holds
    /// the one argument.
    Call(u32),
    Return(u32),
}

/// A function's name and code.
pub type Source = (&'static str, Vec<Instruction>);

pub fn analyze(code: &[Instruction]) -> Flow {
    let steps = (0..).zip(code).map(|(pc, &instruction)| describe(pc, instruction));
    Flow::new(&steps.collect::<Vec<_>>())
}

fn describe(pc: Pc, instruction: Instruction) -> Step {
    use Instruction::*;
    let (reads, writes): (&[u32], _) = match instruction {
        Const(to, _) | GetGlobal(to, _) => (&[], to..to + 1),
        Move(to, from) => (&[from], to..to + 1),
        Binary(_, to, left, right) => (&[left, right], to..to + 1),
        SetGlobal(_, from) | JumpUnless(from, _) | Return(from) => (&[from], 0..0),
        Jump(_) => (&[], 0..0),
        Call(callee) => (&[callee, callee + 1], callee..FRAME_SIZE),
    };
    let mut step = Step { calls: matches!(instruction, Call(_)), ..Step::default() };
    reads.iter().for_each(|&slot| step.reads.insert(Slot(slot)));
    step.writes.insert_range(Slot(writes.start)..Slot(writes.end));
    match instruction {
        Return(_) => {}
        Jump(target) => step.successors.push(target),
        JumpUnless(_, target) => step.successors.extend([pc + 1, target]),
        _ => step.successors.push(pc + 1),
    }
    step
}
