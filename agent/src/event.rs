//! What happens to code, as a host can observe it and as the log shows it.

use crate::Place;
use crate::ir::Reason;
use std::fmt::{self, Display};
use std::time::Duration;

/// A unit's `name` is like `area shapes.lua:12`, or `area shapes.lua:12 (loop at line 15)`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    #[non_exhaustive]
    Compile { unit: u64, name: String, bytes: usize, build_time: Duration, compile_time: Duration },
    /// The unit was given up, and its entry stays interpreted.
    #[non_exhaustive]
    Abort { unit: u64, name: String, problem: String },
    /// For a guard on a value's kind, `kinds` has those that pass and the one that came.
    #[non_exhaustive]
    Deopt { place: Place, reason: Reason, kinds: Option<(String, String)> },
    #[non_exhaustive]
    Invalidation { unit: u64, name: String, cause: String },
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Event::Compile { unit, name, bytes, build_time, compile_time } => {
                write!(f, "compile {name}: {bytes} bytes in {compile_time:.1?}, ")?;
                write!(f, "after {build_time:.1?} to build (unit {unit})")
            }
            Event::Abort { unit, name, problem } => {
                write!(f, "cannot compile {name}: {problem} (unit {unit})")
            }
            Event::Deopt { place: Place { function, file, line }, reason, kinds } => {
                write!(f, "deopt {function} {file}:{line}: {reason}")?;
                kinds
                    .iter()
                    .try_for_each(|(wanted, seen)| write!(f, " (expected {wanted}, saw {seen})"))
            }
            Event::Invalidation { name, cause, .. } => write!(f, "invalidate {name}: {cause}"),
        }
    }
}
