//! The machine IR: x86 instructions over virtual registers, in the form that regalloc2 reads.
//!
//! The allocator sees only an instruction's list of operands, and the encoder needs their places in
//! addressing modes. So an [`Action`] refers to registers by their index in that list.
//!
//! Invariants:
//! - The program is in SSA form. A two-address instruction defines a new register that reuses its
//!   input.
//! - Blocks are in the order of the unit's layout, and each has a contiguous range of instructions.

use super::deferred_sums::DeferredSums;
use super::flags::Flags;
use super::output::Relocation;
use crate::ir::{Site, Value, Width};
use iced_x86::{Code, Register};
use regalloc2::{Block, Inst, InstRange, Operand, PRegSet, RegClass, VReg};
use smallvec::SmallVec;

/// An 8-byte constant in the pool before the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Literal {
    Bits(u64),
    Address(Relocation),
}

/// A register: fixed, or the one allocated to an operand of the instruction.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reg {
    Fixed(Register),
    Operand(u8),
}

/// An operand as the instruction encodes it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Arg {
    Reg(Reg, Width),
    Memory { base: Reg, index: Option<(Reg, u32)>, offset: i32 },
    Literal(Literal),
    Imm(i64),
}

#[derive(Debug)]
pub(super) enum Action {
    /// One x86 instruction.
    Plain(Code, SmallVec<[Arg; 3]>),
    /// The prologue. It defines the unit's argument.
    Enter,
    /// A conditional jump to the exit stub of this guard. Here and in the next two, the operands
    /// are the guard's `exits::live_values`, in order.
    ExitIf(Flags, Value),
    Exit(Value),
    Patchpoint(Value),
    /// A call that saves all registers: the target and then the arguments, and any result.
    ColdCall(SmallVec<[Arg; 3]>, Option<Reg>),
    Jump,
    /// Goes to the first successor if the condition holds, and else to the second.
    Branch(Flags),
    Return,
    TailCall(Arg),
}

#[derive(Debug)]
pub(super) struct Instruction {
    pub action: Action,
    pub operands: SmallVec<[Operand; 4]>,
    pub clobbers: PRegSet,
    pub site: Site,
}

#[derive(Debug, Default)]
pub(super) struct MachineBlock {
    pub instructions: std::ops::Range<usize>,
    pub params: Vec<VReg>,
    pub jump_args: Vec<VReg>,
    pub successors: SmallVec<[Block; 2]>,
    pub predecessors: SmallVec<[Block; 2]>,
    pub cold: bool,
}

#[derive(Debug, Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    pub blocks: Vec<MachineBlock>,
    pub register_count: usize,
    pub deferred: DeferredSums,
}

impl regalloc2::Function for Program {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let range = &self.blocks[block.index()].instructions;
        InstRange::new(Inst::new(range.start), Inst::new(range.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        matches!(
            self.instructions[inst.index()].action,
            Action::Return | Action::TailCall(_) | Action::Exit(_)
        )
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.instructions[inst.index()].action, Action::Jump | Action::Branch(_))
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].jump_args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.instructions[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.instructions[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.register_count
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }
}
