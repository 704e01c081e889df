//! The world's memory: plain words, then slots that each hold a guest value.

use super::encoding::{decode, encode, word_count};
use jitd_agent::GuestValue;
use jitd_compiler::ir::ValueModel;
use std::cell::Cell;
use std::ops::Range;

/// A word that every pause and logged call counts up, so only a volatile class may cover it.
pub const CLOCK: usize = 504;
pub const FIRST_SLOT: usize = 512;
/// The distance between slots. It is the same in every encoding, so that one test can serve for
/// all.
pub const SLOT_SIZE: usize = 16;
pub const SIZE: usize = 1024;
/// Fills the bytes of a slot that no store may touch.
const PADDING: u8 = 0xA5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Word(u64),
    Value(GuestValue),
    /// A slot with no valid value, or with its padding overwritten.
    Garbled,
}

/// The offsets of the words and slots that start in `range`.
pub fn cells(range: Range<usize>) -> impl Iterator<Item = usize> {
    (range.start.next_multiple_of(8)..range.end.min(SIZE))
        .step_by(8)
        .filter(|&offset| offset < FIRST_SLOT || offset.is_multiple_of(SLOT_SIZE))
}

/// Where the host puts each object that an exit has it make.
pub(crate) fn object_address(index: usize) -> u64 {
    1000 + index as u64
}

/// How many bytes a guest value covers.
pub fn value_size(model: &ValueModel) -> usize {
    7 + word_count(model)
}

/// Machine code writes it while it is borrowed, hence the cells.
#[repr(align(16))]
pub struct Memory([Cell<u8>; SIZE]);

impl Memory {
    pub fn new() -> Box<Memory> {
        let initial = |offset| Cell::new(if offset < FIRST_SLOT { 0 } else { PADDING });
        Box::new(Memory(std::array::from_fn(initial)))
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    pub fn read(&self, offset: usize, size: usize) -> u64 {
        let bytes = self.0[offset..offset + size].iter();
        bytes.rfold(0, |word, byte| word << 8 | u64::from(byte.get()))
    }

    pub fn write(&self, offset: usize, size: usize, word: u64) {
        let bytes = self.0[offset..offset + size].iter();
        bytes.zip(word.to_le_bytes()).for_each(|(byte, new)| byte.set(new));
    }

    pub fn read_value(&self, model: &ValueModel, offset: usize) -> Option<GuestValue> {
        decode(model, [self.read(offset, 8), self.read(offset + 8, value_size(model) - 8)])
    }

    pub fn write_value(&self, model: &ValueModel, offset: usize, value: GuestValue) {
        let [first, second] = encode(model, value);
        self.write(offset, 8, first);
        self.write(offset + 8, value_size(model) - 8, second);
    }

    /// `offset` is one of the [`cells`].
    pub fn content(&self, model: &ValueModel, offset: usize) -> Content {
        if offset < FIRST_SLOT {
            return Content::Word(self.read(offset, 8));
        }
        let padding = &self.0[offset + value_size(model)..offset + SLOT_SIZE];
        let is_intact = padding.iter().all(|byte| byte.get() == PADDING);
        let value = self.read_value(model, offset).filter(|_| is_intact);
        value.map_or(Content::Garbled, Content::Value)
    }

    pub fn set_content(&self, model: &ValueModel, offset: usize, content: Content) {
        match content {
            Content::Word(word) => self.write(offset, 8, word),
            Content::Value(value) => self.write_value(model, offset, value),
            Content::Garbled => self.write(offset, 8, u64::MAX),
        }
    }
}
