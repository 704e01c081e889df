//! The words that an interpreter tests on its fast paths.
//!
//! Lua and Python keep such words in their own objects. These serve a host that uses
//! [`Vm::count`](crate::Vm::count), and leaves them to the agent.

use std::cell::Cell;

#[derive(Default)]
pub(crate) struct CallCounters {
    /// So many more calls and back edges pass before the next tick.
    pub countdown: Cell<u32>,
    /// The countdown has been set to the cold count, which happens at the first call.
    pub has_started: Cell<bool>,
    /// The interpreter is to record what each instruction sees.
    pub is_profiled: Cell<bool>,
    /// The code that compiled callers call, or zero.
    pub call_entry: Cell<usize>,
}

impl CallCounters {
    /// Has the next call or back edge tick.
    pub fn expire(&self) {
        self.countdown.set(0);
    }
}
