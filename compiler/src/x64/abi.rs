//! The contract between compiled code and whoever runs it, and the limits of the machine that the
//! rest of the compiler has to know.
//!
//! **Entry.** Code is entered with the context in `r15` and its argument in `rdi`, and returns its
//! result in `rax`. It keeps `rbp` as a frame pointer, so that profilers and debuggers can walk the
//! stack. It preserves no other register but the context, so a call between units saves only what
//! is live. No word of a frame is an address on the native stack, so one that waits on such a call
//! can be moved.
//!
//! **Exit.** A stub pushes the exit's index, puts the owner (see `Relocation`) in `r11`, and calls
//! the exit handler. The handler preserves every register but `r11`. It returns with the zero flag
//! set to continue after a pause, or with that flag clear and the unit's result in `r11`.

use super::registers::{FLOAT_ARGUMENT_COUNT, INT_ARGUMENTS};
use crate::ir::{Callee, Convention, Symbol, Type};
use serde::{Deserialize, Serialize};

/// The code must be placed at a multiple of this, so that what is aligned within it stays aligned.
pub const ALIGNMENT: usize = 64;

/// A patchpoint until it is patched. It is as long as the `jmp` that replaces it, and lies inside
/// one aligned 8-byte word, so that one atomic store can patch it while another thread runs it.
pub const PATCHPOINT_NOP: [u8; 5] = [0x0F, 0x1F, 0x44, 0x00, 0x00];

/// How many values a loop can keep in general registers from one iteration to the next. The rest of
/// the twelve that are allocated are left for what an iteration computes.
pub(crate) const REGISTERS_ACROSS_A_LOOP: usize = 8;

/// How much of its native frame the code has set up at some instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NativeFrame {
    /// The return address is on top of the stack, and `rbp` is the caller's.
    Absent,
    /// The caller's `rbp` has been pushed.
    Started,
    /// `rbp` points to the caller's saved `rbp`.
    Complete,
}

/// Where a machine value is at an exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    /// In the general register with this hardware number.
    Gpr(u8),
    /// In the low half of the SSE register with this number.
    Xmm(u8),
    /// In the native frame, at this offset from `rbp`.
    Stack(i32),
    /// Nowhere, since it is this constant.
    Bits(u64),
    /// Nowhere, since it is the address of this symbol.
    Symbol(Symbol),
}

/// Whether a call's arguments and result fit the registers of its convention. No argument is ever
/// passed on the stack, and only a C call has float registers.
pub(crate) fn fits_registers(callee: Callee, ints: usize, floats: usize) -> bool {
    ints <= INT_ARGUMENTS.len()
        && match callee.convention {
            Convention::C => floats <= FLOAT_ARGUMENT_COUNT,
            Convention::Cold | Convention::Compiled => floats == 0 && callee.result != Type::Float,
        }
}
