//! The words that an interpreter tests on its fast paths.
//!
//! Lua and Python keep such words in their own objects. These serve a host that uses
//! [`Vm::count`](crate::Vm::count), and leaves them to the agent.

use crate::ir::Pc;
use std::cell::Cell;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Warmth {
    #[default]
    Uncalled,
    /// The countdown is that of the cold count.
    Cold,
    /// It has ticked, or is to at its next call.
    Warm,
}

#[derive(Default)]
pub(crate) struct CallCounters {
    /// So many more calls and back edges pass before the next tick.
    pub countdown: Cell<u32>,
    pub warmth: Cell<Warmth>,
    /// The interpreter is to record what each instruction sees.
    pub is_profiled: Cell<bool>,
    /// The code that compiled callers call, or zero.
    pub call_entry: Cell<usize>,
    /// The loop that was entered last, and its code or zero.
    pub loop_entry: Cell<(Pc, usize)>,
    /// So many more times, the interpreter enters those two without a tick.
    pub direct_entries: Cell<u32>,
}

impl CallCounters {
    /// Has the next call or back edge tick.
    pub fn expire(&self) {
        self.countdown.set(0);
        self.direct_entries.set(0);
    }

    /// Has the interpreter record a profile until its next call or back edge, which ticks.
    pub fn start_profiling(&self) {
        self.is_profiled.set(true);
        self.expire();
    }

    /// Forgets the code that is entered at `pc`.
    pub fn unlink(&self, pc: Pc) {
        match pc {
            0 => self.call_entry.set(0),
            _ => self.loop_entry.set((0, 0)),
        }
    }
}
