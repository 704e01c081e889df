//! The bytes that the agent writes over compiled code.
//!
//! A patchpoint is a 5-byte NOP that the compiler has placed inside one aligned 8-byte word. An aligned
//! store is atomic to instruction fetch too, so a core that runs the code meanwhile sees either the
//! whole NOP or the whole jump.

use jitd_compiler::output::{PATCHPOINT_NOP, Patchpoint};

pub(crate) const PATCHPOINT_BYTES: usize = PATCHPOINT_NOP.len();
/// `int3`, which fills freed code.
pub(crate) const TRAP: u8 = 0xCC;
const JMP_REL32: u8 = 0xE9;

/// What one atomic store writes.
pub(crate) type Word = [u8; 8];

/// The offset in `code` of the word that holds the patchpoint, and that word with a jump to the exit in
/// place of the NOP.
pub(crate) fn jump_to_exit(code: &[u8], Patchpoint { at, exit }: Patchpoint) -> (usize, Word) {
    let (offset, within) = (at.bytes() & !7, at.bytes() & 7);
    let distance = exit.0.wrapping_sub(at.0 + PATCHPOINT_BYTES as u32);
    let mut word = Word::default();
    word.copy_from_slice(&code[offset..][..8]);
    word[within] = JMP_REL32;
    word[within + 1..within + PATCHPOINT_BYTES].copy_from_slice(&distance.to_le_bytes());
    (offset, word)
}

/// Fills in a relocation, which is the 64-bit immediate or constant at `offset`.
pub(crate) fn write_address(code: &mut [u8], offset: usize, address: usize) {
    code[offset..][..8].copy_from_slice(&address.to_le_bytes());
}
