//! The bytes that the agent writes over compiled code.
//!
//! A patchpoint is a 5-byte NOP that the compiler has placed inside one aligned 8-byte word. An aligned
//! store is atomic to instruction fetch too, so a core that runs the code meanwhile sees either the
//! whole NOP or the whole jump.
//!
//! Another compiler may not be able to align five bytes. Its patchpoints are *armed* instead: they hold a `test` whose
//! immediate is the jump's distance, so that only their first byte has to change.

use jitd_compiler::output::{PATCHPOINT_NOP, Patchpoint};

pub(crate) const PATCHPOINT_BYTES: usize = PATCHPOINT_NOP.len();
/// `int3`, which fills freed code.
pub(crate) const TRAP: u8 = 0xCC;
pub(crate) const JMP_REL32: u8 = 0xE9;
const TEST_EAX_IMM32: u8 = 0xA9;

/// What one atomic store writes.
pub(crate) type Word = [u8; 8];

fn with_distance(opcode: u8, Patchpoint { at, exit }: Patchpoint) -> [u8; PATCHPOINT_BYTES] {
    let [first, second, third, fourth] =
        exit.0.wrapping_sub(at.0 + PATCHPOINT_BYTES as u32).to_le_bytes();
    [opcode, first, second, third, fourth]
}

pub(crate) fn armed(patchpoint: Patchpoint) -> [u8; PATCHPOINT_BYTES] {
    with_distance(TEST_EAX_IMM32, patchpoint)
}

/// The offset in `code` of the word in which the patchpoint starts, and that word with a jump to the exit in its place.
pub(crate) fn jump_to_exit(code: &[u8], patchpoint: Patchpoint) -> (usize, Word) {
    let (offset, within) = (patchpoint.at.bytes() & !7, patchpoint.at.bytes() & 7);
    let mut word = Word::default();
    word.copy_from_slice(&code[offset..][..8]);
    for (place, byte) in word[within..].iter_mut().zip(with_distance(JMP_REL32, patchpoint)) {
        *place = byte;
    }
    (offset, word)
}

/// Fills in a relocation, which is the 64-bit immediate or constant at `offset`.
pub(crate) fn write_address(code: &mut [u8], offset: usize, address: usize) {
    code[offset..][..8].copy_from_slice(&address.to_le_bytes());
}
