//! The machine IR: x86 instructions over virtual registers, in the form that regalloc2 reads.

use super::deferred_sums::DeferredSums;
use super::flags::Flags;
use crate::ir::{Site, Value, Width};
use crate::output::Relocation;
use iced_x86::{Code, Register};
use regalloc2::{Block, Inst, InstRange, Operand, PRegSet, RegClass, VReg};
use smallvec::SmallVec;

/// An 8-byte constant that lies before the code.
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

#[derive(Clone, Copy, Debug)]
pub(super) enum Arg {
    Reg(Reg, Width),
    Memory { base: Reg, index: Option<(Reg, u32)>, offset: i32 },
    Literal(Literal),
    Imm(i64),
}

#[derive(Debug)]
pub(super) enum Action {
    Plain(Code, SmallVec<[Arg; 3]>),
    /// Defines the unit's argument.
    Enter,
    /// The operands are the virtual registers of a guard's frame state, in the order of its walk.
    ExitIf(Flags, Value),
    Exit(Value),
    Patchpoint(Value),
    /// The target, then the arguments. A result is the last operand.
    ColdCall(SmallVec<[Arg; 3]>, Option<Reg>),
    Jump,
    /// To the first successor if the condition holds.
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
