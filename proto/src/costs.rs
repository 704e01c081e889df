//! What a process spends: CPU time by state, memory by kind, and the time that advice is about.
//!
//! Each has a range of slots on the counter page, in the order of its variants, so new ones go at the end.

use serde::{Deserialize, Serialize};

/// What a thread is doing. Native code counts as whatever has called it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// It runs compiled code.
    Compiled,
    /// It runs the interpreter, or no guest code at all.
    Interpreted,
    /// It collects garbage.
    Gc,
    /// It takes a side exit.
    Deopt,
    /// It works for the JIT: it counts, profiles, translates or compiles.
    Jit,
}

impl State {
    #[doc(hidden)]
    pub const ALL: [State; 5] =
        [State::Compiled, State::Interpreted, State::Gc, State::Deopt, State::Jit];

    /// As the label `state` has it.
    pub fn name(self) -> &'static str {
        ["compiled", "interpreted", "gc", "deopt", "jit"][self as usize]
    }
}

/// What the JIT holds memory for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    Code,
    ExitTables,
    Profiles,
    /// The rest of the agent's heap: its records, the compiler's tables, and the gaps between them.
    Heap,
}

impl Holding {
    pub const ALL: [Holding; 4] =
        [Holding::Code, Holding::ExitTables, Holding::Profiles, Holding::Heap];

    /// As the label `kind` has it.
    pub fn name(self) -> &'static str {
        ["code", "exit_tables", "profiles", "heap"][self as usize]
    }
}

/// The topics of advice.
pub const TOPICS: [&str; 4] = ["types", "redefinition", "not-inlined", NOT_COMPILED];
/// The one topic that is about a whole function, and not about a line.
pub const NOT_COMPILED: &str = "not-compiled";

/// How far an estimate may be from the truth, either way.
const ESTIMATE_ERROR: u64 = 4;

/// The nanoseconds that a piece of advice is about.
///
/// The time that samples have `measured` at its place is the better figure, but has two faults, against which the
/// `estimate` bounds it. A line also takes time that no remedy would save, as in a native callee. And compiled code
/// that makes no call does not tell samples which line it is at.
pub fn cost_of_advice(topic: &str, estimate: u64, measured: u64) -> u64 {
    let most =
        if topic == NOT_COMPILED { u64::MAX } else { estimate.saturating_mul(ESTIMATE_ERROR) };
    measured.clamp(estimate / ESTIMATE_ERROR, most)
}
