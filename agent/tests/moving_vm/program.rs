//! The instructions, and seeded programs made of them. No program fails, and each one ends.

use crate::heap::{OBJECT_WORDS, ORIGIN};
use jitd_agent::build::{Flow, Step};
use jitd_agent::ir::Pc;

pub const FUNCTIONS: usize = 4;
/// The last one holds the checksum between calls.
pub const GLOBALS: usize = 3;
/// Sums wrap, by this mask.
pub const LARGEST_INT: usize = 0xFFFF;

/// A frame has the object that was called, its argument, two more variables, a checksum, two loop
/// counters, and the start of its callee's frame.
const VARIABLES: u32 = 4;
const CHECKSUM: u32 = 4;
const COUNTERS: [u32; 2] = [5, 6];
pub const CALLEE: u32 = 7;
pub const FRAME_SIZE: u32 = 9;

/// A `u32` is a slot, and destinations come first.
#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Int(u32, usize),
    /// The program's own object for a function.
    Literal(u32, usize),
    Move(u32, u32),
    /// An object counts as the number of its function.
    Add(u32, u32, u32),
    /// An object with a function and an origin.
    New(u32, usize, u32),
    /// An integer has no fields: it stands for each of them, and ignores stores.
    Get(u32, u32, usize),
    Set(u32, usize, u32),
    GetGlobal(u32, usize),
    SetGlobal(usize, u32),
    /// Replaces the object in [`CALLEE`] with its function's result, if that function comes later
    /// in the program than the current one.
    Call,
    Collect,
    CollectIfDue,
    SkipIfSame(u32, u32, Pc),
    /// Counts down, and jumps unless that gives zero.
    Repeat(u32, Pc),
    Return(u32),
}

use Instruction::*;

pub fn analyze(code: &[Instruction]) -> Flow {
    let describe = |(pc, &instruction): (Pc, _)| {
        let (reads, written, target): (&[u32], _, _) = match instruction {
            Int(to, _) | Literal(to, _) | GetGlobal(to, _) => (&[], Some(to), None),
            Move(to, from) | New(to, _, from) | Get(to, from, _) => (&[from], Some(to), None),
            Add(to, left, right) => (&[left, right], Some(to), None),
            Set(object, _, from) => (&[object, from], None, None),
            SetGlobal(_, from) | Return(from) => (&[from], None, None),
            Call => (&[CALLEE, CALLEE + 1], Some(CALLEE), None),
            Collect | CollectIfDue => (&[], None, None),
            SkipIfSame(left, right, target) => (&[left, right], None, Some(target)),
            Repeat(counter, target) => (&[counter], Some(counter), Some(target)),
        };
        let step = Step::new().reading(reads.iter().copied()).writing(written);
        step.going_to(target).going_to([pc + 1]).calling(matches!(instruction, Call))
    };
    Flow::new(&(0..).zip(code).map(describe).collect::<Vec<_>>())
}

struct Generator {
    seed: u64,
    code: Vec<Instruction>,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.seed >> 33) as usize % limit
    }

    fn block(&mut self, counters: &[u32]) {
        (0..2 + self.below(5)).for_each(|_| self.statement(counters));
    }

    fn statement(&mut self, counters: &[u32]) {
        let [a, b, c] = [(); 3].map(|()| self.below(VARIABLES as usize) as u32);
        let (function, global) = (self.below(FUNCTIONS), self.below(GLOBALS - 1));
        let field = ORIGIN + 1 + self.below(OBJECT_WORDS - ORIGIN - 1);
        let call = |callee| vec![callee, Move(CALLEE + 1, b), Call, Move(a, CALLEE)];
        let start = self.code.len();
        let code = match (self.below(22), counters) {
            (0, _) => vec![Literal(a, function)],
            (1, _) => vec![Move(a, b)],
            (2, _) => vec![Add(a, b, c)],
            (3..6, _) => vec![New(a, function, b)],
            (6, _) => vec![Get(a, b, ORIGIN)],
            (7..9, _) => vec![Get(a, b, field)],
            (9..11, _) => vec![Set(a, field, b)],
            (11, _) => vec![GetGlobal(a, global)],
            (12, _) => vec![SetGlobal(global, a)],
            (13..15, _) => call(Literal(CALLEE, function)),
            (15, _) => call(if b < c { GetGlobal(CALLEE, global) } else { Move(CALLEE, c) }),
            (16, _) => vec![Collect],
            (17, _) => vec![CollectIfDue],
            (18.., &[counter, ref inner @ ..]) if b > 0 => {
                let count = 2 + self.below(3);
                self.code.push(Int(counter, count));
                self.block(inner);
                vec![Repeat(counter, start as Pc + 1)]
            }
            _ => {
                self.code.push(SkipIfSame(b, c, 0));
                self.statement(counters);
                self.code[start] = SkipIfSame(b, c, self.code.len() as Pc);
                vec![]
            }
        };
        self.code.extend(code);
        self.code.push(Add(CHECKSUM, CHECKSUM, a));
    }

    fn function(&mut self, function: usize) -> Vec<Instruction> {
        self.code = vec![
            New(2, function, 1),
            Literal(3, self.below(FUNCTIONS)),
            GetGlobal(CHECKSUM, GLOBALS - 1),
        ];
        (0..if function == 0 { 3 } else { 1 }).for_each(|_| self.block(&COUNTERS));
        let result = self.below(VARIABLES as usize) as u32;
        self.code.extend([SetGlobal(GLOBALS - 1, CHECKSUM), Return(result)]);
        std::mem::take(&mut self.code)
    }
}

pub fn generate(seed: u64) -> Vec<Vec<Instruction>> {
    let mut generator = Generator { seed, code: Vec::new() };
    (0..FUNCTIONS).map(|function| generator.function(function)).collect()
}
