//! The VM's values and instructions.

use jitd_agent::ir::{Kind, Pc};
use std::fmt;

jitd_agent::kinds! {
    KINDS:
    INT "int" Int 0,
    FLOAT "float" Float 1,
}

pub const REGISTERS: usize = 5;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Value {
    pub bits: u64,
    /// The number of its kind.
    pub tag: u64,
}

impl Value {
    pub fn int(number: i64) -> Value {
        Value { bits: number as u64, tag: INT.0.into() }
    }

    pub fn float(number: f64) -> Value {
        Value { bits: number.to_bits(), tag: FLOAT.0.into() }
    }

    pub fn kind(self) -> Kind {
        Kind(self.tag as u8)
    }

    pub fn as_float(self) -> f64 {
        if self.kind() == INT { self.bits as i64 as f64 } else { f64::from_bits(self.bits) }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            INT => write!(f, "{}", self.bits as i64),
            _ => write!(f, "{:?}", self.as_float()),
        }
    }
}

/// The first operand is the register of the result, or the target of the jump.
#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Int(usize, i64),
    Add(usize, usize, usize),
    Subtract(usize, usize, usize),
    /// The square, as a float.
    Power(usize, usize),
    /// One while the flag is set, and then zero.
    ReadFlag(usize),
    JumpIfLess(Pc, usize, usize),
    Return(usize),
}

impl Instruction {
    /// The registers whose kinds decide what it does.
    pub fn operands(self) -> Option<[usize; 2]> {
        match self {
            Self::Add(_, left, right)
            | Self::Subtract(_, left, right)
            | Self::JumpIfLess(_, left, right) => Some([left, right]),
            _ => None,
        }
    }
}

/// Each instruction has a line of its own, after the program's.
#[derive(Clone, Copy)]
pub struct Program {
    pub name: &'static str,
    pub line: u32,
    pub code: &'static [Instruction],
}
