//! Lua 5.4's instruction format.

use jitd_agent::ir::{Pc, Slot};

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
#[repr(u8)]
pub enum Opcode {
    Move, LoadI, LoadF, LoadK, LoadKx, LoadFalse, LFalseSkip, LoadTrue, LoadNil, GetUpval, SetUpval,
    GetTabUp, GetTable, GetI, GetField, SetTabUp, SetTable, SetI, SetField, NewTable, Method,
    AddI, AddK, SubK, MulK, ModK, PowK, DivK, IdivK, BandK, BorK, BxorK, ShrI, ShlI,
    Add, Sub, Mul, Mod, Pow, Div, Idiv, Band, Bor, Bxor, Shl, Shr, MmBin, MmBinI, MmBinK,
    Unm, Bnot, Not, Len, Concat, Close, Tbc, Jmp,
    Eq, Lt, Le, EqK, EqI, LtI, LeI, GtI, GeI, Test, TestSet,
    Call, TailCall, Return, Return0, Return1, ForLoop, ForPrep, TForPrep, TForCall, TForLoop,
    SetList, Closure, Vararg, VarargPrep, ExtraArg,
}

impl Opcode {
    /// Followed by an instruction that calls its metamethod.
    pub fn is_arithmetic(self) -> bool {
        (Opcode::AddI..=Opcode::Shr).contains(&self)
    }

    /// Followed by the jump that it takes or skips.
    pub fn is_test(self) -> bool {
        (Opcode::Eq..=Opcode::TestSet).contains(&self)
    }

    /// The number of the event that overrides it, for those that have no `MMBIN` to say so.
    pub fn event(self) -> Option<usize> {
        Some(match self {
            Opcode::Len => 4,
            Opcode::Eq => 5,
            Opcode::Unm => 18,
            Opcode::Bnot => 19,
            Opcode::Lt => 20,
            Opcode::Le => 21,
            _ => return None,
        })
    }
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
        let op = Opcode::from_repr(word as u8 & 0x7F).unwrap_or(Opcode::ExtraArg);
        Instruction { op, pc, word, extra }
    }

    pub fn a(self) -> u32 {
        self.word >> 7 & 0xFF
    }

    pub fn b(self) -> u32 {
        self.word >> 16 & 0xFF
    }

    pub fn c(self) -> u32 {
        self.word >> 24
    }

    pub fn k(self) -> bool {
        self.word >> 15 & 1 != 0
    }

    pub fn bx(self) -> u32 {
        self.word >> 15
    }

    pub fn signed_b(self) -> i64 {
        i64::from(self.b()) - 127
    }

    pub fn signed_c(self) -> i64 {
        i64::from(self.c()) - 127
    }

    pub fn signed_bx(self) -> i64 {
        i64::from(self.bx()) - 0xFFFF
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
        self.extra >> 7
    }

    /// C, with the high bits that `NEWTABLE` and `SETLIST` may have.
    pub fn extended_c(self) -> u32 {
        self.c() + if self.k() { self.extra_argument() << 8 } else { 0 }
    }

    /// Whether control can reach [`Instruction::next`].
    pub fn goes_on(self) -> bool {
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

    /// The instruction that its frame is at while a function that it called runs.
    pub fn waiting_pc(self) -> Pc {
        self.pc + u32::from(self.op.is_arithmetic())
    }

    /// Where it can jump to. A test is taken together with its jump.
    pub fn target(self) -> Option<Pc> {
        let after_jump = |word: u32, at: Pc| (at + 1 + (word >> 7)).wrapping_sub(0xFF_FFFF);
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
