//! How a snapshot describes a Python frame. The translator writes this, and `deopt` reads it.
//!
//! Slot 0 holds the function, from which the frame's header follows. Then come the locals, and then
//! the stack.

use crate::abi::{HELD_SHIFT, SEQUEL_SHIFT};
use jitd_agent::ir::Slot;

pub const HEADER: Slot = Slot(0);

pub fn local_slot(index: u32) -> Slot {
    Slot(1 + index)
}

bitflags::bitflags! {
    /// What an exit must know of a frame besides its slots.
    #[derive(Clone, Copy, Debug)]
    pub struct FrameNote: u32 {
        /// The unit has taken the frame's values. An exit before that has nothing to rebuild.
        const TAKEN = 1;
        /// The locals are in the interpreter's frame, and not in slots.
        const REAL_FRAME = 1 << 1;
        /// It resumes after an `except` clause that was translated along with its raise.
        const AFTER_CLAUSE = 1 << 2;
    }
}

impl FrameNote {
    /// For a frame that waits for an inlined call, with its sequel and so many operands held.
    pub fn waiting(sequel: u32, held: u32) -> FrameNote {
        FrameNote::from_bits_retain(sequel << SEQUEL_SHIFT | held << HELD_SHIFT)
    }

    /// What such a frame has in its `return_offset`, if its instruction is so many code units long.
    pub fn return_offset(self, length: u32) -> u16 {
        (self.difference(FrameNote::all()).bits() | length) as u16
    }
}
