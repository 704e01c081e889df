//! What an agent's compiles have cost so far, and how much their code is used. Any thread adds to it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// What compiling an instruction is taken to cost until so many have been measured.
const ASSUMED_COST: Duration = Duration::from_micros(5);
const ASSUMED_INSTRUCTIONS: u32 = 100;

#[derive(Default)]
pub(crate) struct CompileCosts {
    /// Of translations and of the compiler.
    nanoseconds: AtomicU64,
    /// The instructions that had run in the functions that were compiled, without what those inlined.
    instructions: AtomicU64,
    /// What samples have found in compiled code.
    nanoseconds_in_code: AtomicU64,
}

impl CompileCosts {
    pub fn add_translation(&self, time: Duration, instructions: u32) {
        self.add_compile(time);
        self.instructions.fetch_add(instructions.into(), Relaxed);
    }

    pub fn add_compile(&self, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn add_time_in_code(&self, time: Duration) {
        self.nanoseconds_in_code.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    pub fn time_in_code(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds_in_code.load(Relaxed))
    }

    /// What a function will cost of which so many instructions have run.
    pub fn expected(&self, instructions: u32) -> Duration {
        let measured = self.instructions.load(Relaxed) as f32 + ASSUMED_INSTRUCTIONS as f32;
        (self.time() + ASSUMED_COST * ASSUMED_INSTRUCTIONS).div_f32(measured) * instructions
    }

    /// A forked child's CPU time starts from zero, and so does its budget.
    pub fn reset(&self) {
        for sum in [&self.nanoseconds, &self.instructions, &self.nanoseconds_in_code] {
            sum.store(0, Relaxed);
        }
    }
}
