//! Encodes instructions one by one with iced-x86, and resolves labels.
//!
//! There is one pass and no branch relaxation: a forward jump always has a 32-bit distance, which
//! is filled in at the end.
//!
//! Invariant: an instruction never moves once it is encoded. So an offset that is noted for a table
//! stays true, and so does any alignment.

use super::abi::PATCHPOINT_NOP;
use super::output::CodeOffset;
use crate::Error;
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label(usize);

/// An operand after register allocation.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Register(Register),
    Memory(MemoryOperand),
    Imm(i64),
}

impl Place {
    pub fn at(base: Register, offset: i32) -> Place {
        Place::Memory(MemoryOperand::with_base_displ(base, offset.into()))
    }
}

impl From<IcedError> for Error {
    fn from(error: IcedError) -> Error {
        Error::Backend(error.to_string())
    }
}

/// The NOP of each length that Intel and AMD recommend.
const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0F, 0x1F, 0x00],
    &[0x0F, 0x1F, 0x40, 0x00],
    &PATCHPOINT_NOP,
    &[0x66, 0x0F, 0x1F, 0x44, 0x00, 0x00],
    &[0x0F, 0x1F, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

/// The form of an instruction for an immediate that fits a signed byte.
fn with_byte_immediate(code: Code) -> Code {
    match code {
        Code::Add_rm64_imm32 => Code::Add_rm64_imm8,
        Code::Sub_rm64_imm32 => Code::Sub_rm64_imm8,
        Code::And_rm64_imm32 => Code::And_rm64_imm8,
        Code::Or_rm64_imm32 => Code::Or_rm64_imm8,
        Code::Xor_rm64_imm32 => Code::Xor_rm64_imm8,
        Code::Imul_r64_rm64_imm32 => Code::Imul_r64_rm64_imm8,
        Code::Pushq_imm32 => Code::Pushq_imm8,
        other => other,
    }
}

const SHORT_JUMP_SIZE: u32 = 2;

pub(super) struct Assembler {
    encoder: Encoder,
    length: u32,
    labels: Vec<Option<CodeOffset>>,
    /// The end of each jump whose 32-bit distance is still missing.
    jumps: Vec<(CodeOffset, Label)>,
}

impl Assembler {
    pub fn new() -> Assembler {
        Assembler { encoder: Encoder::new(64), length: 0, labels: Vec::new(), jumps: Vec::new() }
    }

    pub fn here(&self) -> CodeOffset {
        CodeOffset(self.length)
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.length += bytes.len() as u32;
    }

    pub fn align(&mut self, boundary: u32) {
        while !self.length.is_multiple_of(boundary) {
            let missing = (boundary - self.length % boundary) as usize;
            self.bytes(NOPS[missing.min(NOPS.len()) - 1]);
        }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = Some(self.here());
    }

    fn encode(&mut self, instruction: &Instruction) -> Result<(), Error> {
        self.length += self.encoder.encode(instruction, self.length.into())? as u32;
        Ok(())
    }

    /// Only a backward jump can be short, since no instruction moves once it is encoded.
    pub fn jump(&mut self, code: Code, target: Label) -> Result<(), Error> {
        if let Some(CodeOffset(behind)) = self.labels[target.0]
            && self.length + SHORT_JUMP_SIZE - behind <= i8::MIN.unsigned_abs().into()
        {
            return self.encode(&Instruction::with_branch(code.as_short_branch(), behind.into())?);
        }
        self.encode(&Instruction::with_branch(code, 0)?)?;
        self.jumps.push((self.here(), target));
        Ok(())
    }

    pub fn emit(&mut self, code: Code, places: &[Place]) -> Result<(), Error> {
        use Place::{Imm, Memory, Register as Reg};
        let code = match places.last() {
            Some(&Imm(number)) if i8::try_from(number).is_ok() => with_byte_immediate(code),
            _ => code,
        };
        // An immediate is cut to the size of its field.
        let cut = |number: i64| match code {
            Code::Mov_rm8_imm8 => i32::from(number as i8),
            Code::Mov_rm16_imm16 => i32::from(number as i16),
            _ => number as i32,
        };
        self.encode(&match *places {
            [] => Instruction::with(code),
            [Reg(a)] => Instruction::with1(code, a)?,
            [Memory(a)] => Instruction::with1(code, a)?,
            [Imm(a)] => Instruction::with1(code, cut(a))?,
            [Reg(a), Reg(b)] => Instruction::with2(code, a, b)?,
            [Reg(a), Memory(b)] => Instruction::with2(code, a, b)?,
            [Reg(a), Imm(b)] => Instruction::with2(code, a, cut(b))?,
            [Memory(a), Reg(b)] => Instruction::with2(code, a, b)?,
            [Memory(a), Imm(b)] => Instruction::with2(code, a, cut(b))?,
            [Reg(a), Reg(b), Imm(c)] => Instruction::with3(code, a, b, cut(c))?,
            [Reg(a), Memory(b), Imm(c)] => Instruction::with3(code, a, b, cut(c))?,
            [Reg(a), Reg(b), Reg(c)] => Instruction::with3(code, a, b, c)?,
            [Reg(a), Reg(b), Memory(c)] => Instruction::with3(code, a, b, c)?,
            [Reg(a), Reg(b), Reg(c), Imm(d)] => Instruction::with4(code, a, b, c, cut(d))?,
            _ => {
                // The names of all codes would add 300 KB to each host.
                let problem =
                    format!("iced's code {} has operands that x86 cannot encode", code as u32);
                return Err(Error::Backend(problem));
            }
        })
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut bytes = self.encoder.take_buffer();
        for (end, label) in self.jumps {
            let target = self.labels[label.0].expect("every label that is jumped to is bound");
            bytes[end.bytes() - 4..end.bytes()]
                .copy_from_slice(&target.0.wrapping_sub(end.0).to_le_bytes());
        }
        bytes
    }
}
