//! `co_exceptiontable`, which says where an exception goes from each range of instructions.

use std::ops::Range;

/// The bit of a byte that says that its number goes on. The six bits below it are data.
const CONTINUES: u8 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub target: u32,
    /// The stack is popped down to this depth before the exception is pushed.
    pub depth: u32,
    /// The offset of the instruction that raised goes on the stack, below the exception.
    pub pushes_lasti: bool,
}

/// Ranges of offsets, which are in order and do not overlap.
pub struct ExceptionTable(Vec<(Range<u32>, Handler)>);

impl ExceptionTable {
    /// Each entry is four numbers, with the highest bits of each first. An incomplete entry is ignored.
    pub fn parse(table: &[u8]) -> ExceptionTable {
        let append = |number: u32, byte: &u8| number << 6 | u32::from(byte % CONTINUES);
        let encoded = table.split_inclusive(|byte| byte & CONTINUES == 0);
        let numbers: Vec<u32> = encoded.map(|bytes| bytes.iter().fold(0, append)).collect();
        let entry = |&[start, length, target, depth]: &[u32; 4]| {
            let handler = Handler { target, depth: depth >> 1, pushes_lasti: depth & 1 != 0 };
            (start..start.saturating_add(length), handler)
        };
        ExceptionTable(numbers.as_chunks().0.iter().map(entry).collect())
    }

    pub fn handler_at(&self, offset: u32) -> Option<Handler> {
        let (range, handler) = self.0.get(self.0.partition_point(|(it, _)| it.end <= offset))?;
        range.contains(&offset).then_some(*handler)
    }
}
