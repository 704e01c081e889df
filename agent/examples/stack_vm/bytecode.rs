//! The instructions.

use crate::value::Value;

/// The most slots that a frame has: its argument, its other locals, and then its operands.
pub const FRAME_SIZE: u32 = 16;
pub const GLOBALS: usize = 26;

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

#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Const(Value),
    Load(u32),
    Store(u32),
    GetGlobal(usize),
    SetGlobal(usize),
    Binary(Operator),
    Jump(u32),
    JumpIfFalse(u32),
    /// Replaces a function and its argument with its result. The callee's frame starts at the argument.
    Call,
    Return,
}

impl Instruction {
    /// How many values it pops, and how many it pushes.
    pub fn effect(self) -> (u32, u32) {
        use Instruction::*;
        match self {
            Const(_) | Load(_) | GetGlobal(_) => (0, 1),
            Store(_) | SetGlobal(_) | JumpIfFalse(_) | Return => (1, 0),
            Binary(_) | Call => (2, 1),
            Jump(_) => (0, 0),
        }
    }
}

#[derive(Clone)]
pub struct Code {
    pub name: String,
    pub instructions: Vec<Instruction>,
    /// How many slots are in use before each instruction.
    pub heights: Vec<u32>,
}
