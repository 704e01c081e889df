//! What happens to code, as a host can observe it and as the log shows it.

use crate::ir::Reason;
use jitd_proto::message::Place;
use std::fmt::{self, Display};
use std::time::Duration;

/// What has happened to code. Its `Display` is the line of the log.
///
/// A unit's `name` is like `area shapes.lua:12`, or `area shapes.lua:12 (loop at line 15)`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A unit was compiled and installed.
    #[non_exhaustive]
    Compile {
        /// Its number, as `only` takes it.
        unit: u64,
        /// Its function and entry.
        name: String,
        /// The size of its machine code.
        bytes: usize,
        /// What the translation cost the VM's thread.
        build_time: Duration,
        /// What the compile took.
        compile_time: Duration,
    },
    /// A unit was given up, and its entry stays interpreted.
    #[non_exhaustive]
    Abort {
        /// Its number.
        unit: u64,
        /// Its function and entry.
        name: String,
        /// Why, such as a misuse of the builder.
        problem: String,
    },
    /// Compiled code took a side exit, and the interpreter has its frames.
    #[non_exhaustive]
    Deopt {
        /// The instruction to blame.
        place: Place,
        /// Why it did.
        reason: Reason,
        /// For a guard on a value's kind or class: those that pass, and the one that came.
        kinds: Option<(String, String)>,
    },
    /// An assumption of a unit stopped holding, and its code was patched.
    #[non_exhaustive]
    Invalidation {
        /// Its number.
        unit: u64,
        /// Its function and entry.
        name: String,
        /// As the host gave it.
        cause: String,
    },
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Event::Compile { unit, name, bytes, build_time, compile_time } => {
                write!(f, "compile {name}: {bytes} bytes in {compile_time:.1?}")?;
                // A host with its own back end builds no IR.
                if !build_time.is_zero() {
                    write!(f, ", after {build_time:.1?} to build")?;
                }
                write!(f, " (unit {unit})")
            }
            Event::Abort { unit, name, problem } => {
                write!(f, "cannot compile {name}: {problem} (unit {unit})")
            }
            Event::Deopt { place: Place { function, file, line, .. }, reason, kinds } => {
                write!(f, "deopt {function} {file}:{line}: {reason}")?;
                kinds
                    .iter()
                    .try_for_each(|(wanted, seen)| write!(f, " (expected {wanted}, saw {seen})"))
            }
            Event::Invalidation { name, cause, .. } => write!(f, "invalidate {name}: {cause}"),
        }
    }
}
