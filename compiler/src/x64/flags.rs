//! x86 condition codes, and the `jcc`, `setcc` and `cmovcc` instruction for each.

use iced_x86::Code;

/// A condition on the flags register. "Less" and "greater" are signed; "below" and "above" are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flags {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
    Below,
    AboveOrEqual,
    BelowOrEqual,
    Above,
}

impl Flags {
    pub fn opposite(self) -> Flags {
        match self {
            Flags::Equal => Flags::NotEqual,
            Flags::NotEqual => Flags::Equal,
            Flags::Less => Flags::GreaterOrEqual,
            Flags::GreaterOrEqual => Flags::Less,
            Flags::LessOrEqual => Flags::Greater,
            Flags::Greater => Flags::LessOrEqual,
            Flags::Below => Flags::AboveOrEqual,
            Flags::AboveOrEqual => Flags::Below,
            Flags::BelowOrEqual => Flags::Above,
            Flags::Above => Flags::BelowOrEqual,
        }
    }

    fn codes(self) -> [Code; 3] {
        match self {
            Flags::Equal => [Code::Je_rel32_64, Code::Sete_rm8, Code::Cmove_r64_rm64],
            Flags::NotEqual => [Code::Jne_rel32_64, Code::Setne_rm8, Code::Cmovne_r64_rm64],
            Flags::Less => [Code::Jl_rel32_64, Code::Setl_rm8, Code::Cmovl_r64_rm64],
            Flags::GreaterOrEqual => [Code::Jge_rel32_64, Code::Setge_rm8, Code::Cmovge_r64_rm64],
            Flags::LessOrEqual => [Code::Jle_rel32_64, Code::Setle_rm8, Code::Cmovle_r64_rm64],
            Flags::Greater => [Code::Jg_rel32_64, Code::Setg_rm8, Code::Cmovg_r64_rm64],
            Flags::Below => [Code::Jb_rel32_64, Code::Setb_rm8, Code::Cmovb_r64_rm64],
            Flags::AboveOrEqual => [Code::Jae_rel32_64, Code::Setae_rm8, Code::Cmovae_r64_rm64],
            Flags::BelowOrEqual => [Code::Jbe_rel32_64, Code::Setbe_rm8, Code::Cmovbe_r64_rm64],
            Flags::Above => [Code::Ja_rel32_64, Code::Seta_rm8, Code::Cmova_r64_rm64],
        }
    }

    pub fn jump(self) -> Code {
        self.codes()[0]
    }

    pub fn set(self) -> Code {
        self.codes()[1]
    }

    pub fn conditional_move(self) -> Code {
        self.codes()[2]
    }
}
