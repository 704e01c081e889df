//! Lua 5.4's instruction format.

pub use crate::abi::Opcode;
use crate::abi::*;
use jitd_agent::ir::{Pc, Slot};

impl Opcode {
    /// Whether it is a binary operator, which an `MMBIN` follows to call the metamethod.
    pub fn is_arithmetic(self) -> bool {
        (Opcode::AddI..=Opcode::Shr).contains(&self)
    }

    /// Whether it is a test, which the jump follows that it takes or skips.
    pub fn is_test(self) -> bool {
        (Opcode::Eq..=Opcode::TestSet).contains(&self)
    }

    /// The event that overrides it, for an opcode that no `MMBIN` follows.
    pub fn event(self) -> Option<Event> {
        Some(match self {
            Opcode::Len => Event::Len,
            Opcode::Eq => Event::Eq,
            Opcode::Unm => Event::Unm,
            Opcode::Bnot => Event::Bnot,
            Opcode::Lt => Event::Lt,
            Opcode::Le => Event::Le,
            _ => return None,
        })
    }
}

fn field(word: u32, bits: u32) -> u32 {
    (word & bits) >> bits.trailing_zeros()
}

/// Slot 0 of a frame holds its function, and the registers follow.
pub const FUNCTION_SLOT: Slot = Slot(0);

pub fn register(number: u32) -> Slot {
    Slot(number + 1)
}

/// An instruction, and where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Opcode,
    pub pc: Pc,
    word: u32,
    /// The word after it.
    extra: u32,
}

impl Instruction {
    pub fn at(code: &[u32], pc: Pc) -> Instruction {
        let (word, extra) = (code[pc as usize], code.get(pc as usize + 1).copied().unwrap_or(0));
        let op = *Opcode::ALL.get(field(word, OP_BITS) as usize).unwrap_or(&Opcode::ExtraArg);
        Instruction { op, pc, word, extra }
    }

    pub fn a(self) -> u32 {
        field(self.word, A_BITS)
    }

    pub fn b(self) -> u32 {
        field(self.word, B_BITS)
    }

    pub fn c(self) -> u32 {
        field(self.word, C_BITS)
    }

    pub fn k(self) -> bool {
        self.word & K_BIT != 0
    }

    pub fn bx(self) -> u32 {
        field(self.word, BX_BITS)
    }

    pub fn signed_b(self) -> i64 {
        i64::from(self.b()) - BYTE_BIAS
    }

    pub fn signed_c(self) -> i64 {
        i64::from(self.c()) - BYTE_BIAS
    }

    pub fn signed_bx(self) -> i64 {
        i64::from(self.bx()) - BX_BIAS
    }

    pub fn ra(self) -> Slot {
        register(self.a())
    }

    pub fn rb(self) -> Slot {
        register(self.b())
    }

    pub fn rc(self) -> Slot {
        register(self.c())
    }

    /// The operand of the `EXTRAARG` that follows.
    pub fn extra_argument(self) -> u32 {
        field(self.extra, AX_BITS)
    }

    /// The event that an `MMBIN` calls the metamethod of.
    pub fn metamethod_event(self) -> Event {
        *Event::ALL.get(self.c() as usize).unwrap_or(&Event::Close)
    }

    /// C, with the high bits that `NEWTABLE` and `SETLIST` may have.
    pub fn extended_c(self) -> u32 {
        self.c() + if self.k() { self.extra_argument() << C_BITS.count_ones() } else { 0 }
    }

    /// Whether control can reach [`Instruction::next`].
    pub fn falls_through(self) -> bool {
        use Opcode::*;
        !matches!(
            self.op,
            Jmp | TForPrep | Return | Return0 | Return1 | MmBin | MmBinI | MmBinK | ExtraArg
        )
    }

    /// Where control goes if the instruction does not jump.
    pub fn next(self) -> Pc {
        let skips = match self.op {
            Opcode::LoadKx | Opcode::NewTable | Opcode::LFalseSkip => true,
            Opcode::SetList => self.k(),
            op => op.is_arithmetic() || op.is_test(),
        };
        self.pc + 1 + u32::from(skips)
    }

    /// The pc of the frame while a function or a metamethod that this instruction has called runs.
    pub fn calling_pc(self) -> Pc {
        self.pc + u32::from(self.op.is_arithmetic())
    }

    /// Where it can jump to. A test is taken together with its jump.
    pub fn target(self) -> Option<Pc> {
        let after_jump = |word, at: Pc| (at + 1 + field(word, JUMP_BITS)).wrapping_sub(JUMP_BIAS);
        match self.op {
            Opcode::Jmp => Some(after_jump(self.word, self.pc)),
            op if op.is_test() => Some(after_jump(self.extra, self.pc + 1)),
            Opcode::ForLoop | Opcode::TForLoop => Some((self.pc + 1).wrapping_sub(self.bx())),
            Opcode::ForPrep => Some(self.pc + 2 + self.bx()),
            Opcode::TForPrep => Some(self.pc + 1 + self.bx()),
            _ => None,
        }
    }

    /// Where a test goes when its condition is `truth`.
    pub fn destination(self, truth: bool) -> Pc {
        self.target().filter(|_| truth == self.k()).unwrap_or(self.next())
    }
}
