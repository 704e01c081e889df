//! A code object's instructions in a compact form, since all profiled code keeps them for as long as it lives.

use super::exception_table::Handler;
use super::instruction::Instruction;
use super::opcode::Opcode;
use std::num::NonZeroU16;

#[derive(Clone, Copy)]
struct Packed {
    op: Opcode,
    number: u8,
    /// The code units before its offset, and from there on.
    prefix: u8,
    length: u8,
    arg: u32,
    offset: u32,
    depth: u16,
    popped: u16,
    pushed: u16,
    /// One more than the index of its handler.
    handler: Option<NonZeroU16>,
}

pub struct Listing {
    instructions: Box<[Packed]>,
    /// A run of instructions shares one.
    handlers: Box<[Handler]>,
}

impl Listing {
    /// None if the stack gets deeper than 65,535 values, or the handler changes more often than that.
    pub fn new(instructions: impl ExactSizeIterator<Item = Instruction>) -> Option<Listing> {
        let (mut packed, mut handlers) = (Vec::with_capacity(instructions.len()), Vec::new());
        for i in instructions {
            handlers.extend(i.handler.filter(|it| handlers.last() != Some(it)));
            let handler = if i.handler.is_some() { handlers.len() } else { 0 };
            packed.push(Packed {
                op: i.op,
                number: i.number,
                prefix: (i.offset - i.start).try_into().ok()?,
                length: (i.end - i.offset).try_into().ok()?,
                arg: i.arg,
                offset: i.offset,
                depth: i.depth.try_into().ok()?,
                popped: i.popped.try_into().ok()?,
                pushed: i.pushed.try_into().ok()?,
                handler: NonZeroU16::new(handler.try_into().ok()?),
            });
        }
        Some(Listing { instructions: packed.into(), handlers: handlers.into() })
    }

    #[inline]
    pub fn at(&self, index: usize) -> Instruction {
        let i = self.instructions[index];
        Instruction {
            op: i.op,
            number: i.number,
            arg: i.arg,
            start: i.offset - u32::from(i.prefix),
            offset: i.offset,
            end: i.offset + u32::from(i.length),
            depth: i.depth.into(),
            popped: i.popped.into(),
            pushed: i.pushed.into(),
            handler: i.handler.map(|it| self.handlers[usize::from(it.get() - 1)]),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Instruction> {
        (0..self.instructions.len()).map(|index| self.at(index))
    }
}
