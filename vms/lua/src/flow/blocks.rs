//! Divides a function into blocks, at whose starts compiled code checks the budget of a count hook.

use crate::bytecode::Opcode;
use crate::heap::Proto;
use jitd_agent::ir::Pc;

/// A longer run of instructions is split, so that little of a budget is left to the interpreter.
const LONGEST_BLOCK: u32 = 24;

pub struct Blocks {
    pub starts: Vec<bool>,
    /// For each pc, the most instructions that a hook can count from there to the end of the block.
    pub costs: Vec<u32>,
}

impl Blocks {
    pub fn of(proto: Proto) -> Blocks {
        let length = proto.code().len();
        let instructions = || (0..length as Pc).map(|pc| proto.instruction(pc));
        let within = |pc: Pc| length.min(pc as usize);
        let (mut starts, mut costs) = (vec![false; length + 1], vec![0; length + 1]);
        starts[0] = true;
        for i in instructions() {
            if let Some(target) = i.target() {
                starts[within(target)] = true;
            }
            starts[within(i.next())] |=
                i.target().is_some() || matches!(i.op, Opcode::Call | Opcode::TForCall);
        }
        for i in instructions().rev() {
            let next = within(i.next());
            starts[next] |= costs[next] >= LONGEST_BLOCK;
            let is_last =
                starts[next] || matches!(i.op, Opcode::Return | Opcode::Return0 | Opcode::Return1);
            costs[i.pc as usize] = i.next() - i.pc + if is_last { 0 } else { costs[next] };
        }
        Blocks { starts, costs }
    }
}
