//! The machine IR: x86 instructions over virtual registers, in the form that regalloc2 defines.
//!
//! The allocator sees only an instruction's list of operands, and the encoder needs their places in
//! addressing modes. So an [`Action`] refers to registers by their index in that list.
//!
//! Invariants:
//! - The program is in SSA form. A two-address instruction defines a new register that reuses its
//!   input.
//! - Blocks are in the order of the unit's layout, and each has a contiguous range of instructions.

use super::deferred::Deferred;
use super::flags::Flags;
use super::output::Relocation;
use super::registers;
use super::span::Span;
use crate::ir::{Convention, Site, Value, Width};
use iced_x86::{Code, Register};
use regalloc2::{
    Block, Inst, InstRange, Operand, OperandConstraint, OperandKind, PRegSet, RegClass, VReg,
};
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

/// A node that can exit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Guard {
    pub node: Value,
    /// Its part of [`Program::live_values`]. The instruction has an operand for each, in order.
    pub live: Span,
}

/// A guard on the upper bytes of a 32-bit word in memory, and one on its lowest byte.
#[derive(Clone, Copy, Debug)]
pub(super) struct GuardPair {
    pub guards: [Guard; 2],
    pub offset: i32,
    /// What passes both.
    pub word: u32,
}

/// A span here is a part of [`Program::args`].
#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    /// One x86 instruction.
    Plain(Code, Span),
    /// The prologue. It defines the unit's argument.
    Enter,
    /// A conditional jump to the guard's exit stub.
    ExitIf(Flags, Guard),
    /// One of [`Program::guard_pairs`]. The operands are those of each guard, and then the word's base.
    ExitUnlessBoth(u32),
    Exit(Guard),
    Patchpoint(Guard),
    /// A call that saves all registers: the target and then the arguments, and any result.
    ColdCall(Span, Option<Reg>),
    Jump,
    /// Goes to the first successor if the condition holds, and else to the second.
    Branch(Flags),
    Return,
    /// Jumps to the first operand.
    TailCall,
}

/// The registers that an instruction changes, besides those that it defines.
#[derive(Clone, Copy, Debug)]
pub(super) enum Clobbers {
    Nothing,
    ByCall(Convention),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub action: Action,
    /// Its part of [`Program::operands`].
    pub operands: Span,
    pub clobbers: Clobbers,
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
    pub is_header: bool,
    /// The header of the innermost loop around it. For a header, that is the loop around its own.
    pub enclosing_loop: Option<Block>,
    /// How many loops it is in.
    pub loop_depth: u32,
}

#[derive(Debug, Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    /// The lists of all instructions, which keeps each instruction small.
    pub operands: Vec<Operand>,
    pub args: Vec<Arg>,
    pub live_values: Vec<Value>,
    pub guard_pairs: Vec<GuardPair>,
    pub blocks: Vec<MachineBlock>,
    pub register_count: usize,
    pub deferred: Deferred,
}

impl Program {
    pub fn args(&self, span: Span) -> &[Arg] {
        &self.args[span.range()]
    }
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
            Action::Return | Action::TailCall | Action::Exit(_)
        )
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.instructions[inst.index()].action, Action::Jump | Action::Branch(_))
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].jump_args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.instructions[inst.index()].operands.range()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let mut clobbered = match self.instructions[inst.index()].clobbers {
            Clobbers::Nothing => return PRegSet::empty(),
            Clobbers::ByCall(Convention::Compiled) => registers::clobbered_by_compiled_code(),
            Clobbers::ByCall(_) => registers::clobbered_by_c(),
        };
        // The allocator wants a result's register defined or clobbered, but not both.
        for operand in self.inst_operands(inst).iter().filter(|it| it.kind() == OperandKind::Def) {
            if let OperandConstraint::FixedReg(register) = operand.constraint() {
                clobbered.remove(register);
            }
        }
        clobbered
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
