//! What an agent's compiles have cost so far. Any thread adds to it, and the policy reads it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

#[derive(Default)]
pub(crate) struct CompileCosts {
    /// Of translations and of the compiler.
    nanoseconds: AtomicU64,
    /// The instructions that had run in the functions that were compiled, without what those inlined.
    instructions: AtomicU64,
}

impl CompileCosts {
    pub fn add_translation(&self, time: Duration, instructions: u32) {
        self.add_compile(time);
        self.instructions.fetch_add(instructions.into(), Relaxed);
    }

    pub fn add_compile(&self, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    pub fn instructions(&self) -> u64 {
        self.instructions.load(Relaxed)
    }
}
