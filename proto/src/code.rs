//! How an agent describes its machine code and its stacks, for `jitd profile` and `jitd code`.
//!
//! These records can be larger than a message, so they travel as a stream of their own: in a file,
//! or in `Part` messages. Each is a 32-bit length, little-endian, and that many bytes of
//! postcard. As with messages, a later version may append fields.

use crate::costs::State;
use crate::message::Place;
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Record {
    /// The symbols of the native functions that make up the VM's interpreter.
    Interpreter(Vec<String>),
    Map(CodeMap),
    /// Follows its unit's map when the request named a function.
    Listing(Listing),
    /// Follows its unit's map with the call at which each of the map's functions is inlined, in order. The first is the
    /// unit's own, and has none.
    InlinedAt(Vec<Option<SourceLine>>),
    Stacks(Stacks),
}

/// The signal that has an agent's sampling thread look at the guest's stacks at once. Linux never sends it by itself.
/// That thread blocks it and waits for it, so it has no handler.
pub const PROMPT: i32 = nix::libc::SIGSTKFLT;
/// The name of that thread.
pub const SAMPLING_THREAD: &std::ffi::CStr = c"jitd-meter";

/// The most samples in a second of CPU time.
pub const MAX_FREQUENCY: u32 = 20_000;

/// A batch of samples. Thread IDs are those of the agent's PID namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stacks {
    /// The ID of the sampling thread, or zero while there is none.
    pub sampler: u32,
    /// Each with the line of its definition.
    pub functions: Vec<Place>,
    pub samples: Vec<StackSample>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackSample {
    /// In nanoseconds of `CLOCK_MONOTONIC`.
    pub time: u64,
    pub thread: u32,
    /// The CPU time that it stands for. None if a [`PROMPT`] has caused it, whose sender knows that, and knows which
    /// thread it was meant for.
    pub nanoseconds: Option<u64>,
    pub state: State,
    /// Innermost first.
    pub frames: Vec<StackFrame>,
    /// The frames reach the bottom of the stack.
    pub is_whole: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackFrame {
    /// Its function is an index into [`Stacks::functions`].
    pub source: SourceLine,
    pub is_compiled: bool,
}

/// Maps one unit's machine code to source lines. Offsets count from `address`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeMap {
    pub unit: u64,
    pub name: String,
    /// When the code was installed, in nanoseconds of `CLOCK_MONOTONIC`.
    pub installed_at: u64,
    pub address: u64,
    /// The offsets of the instructions. The unit's constants come before them.
    pub instructions: Range<u32>,
    /// The unit's own function, then one for each inlined call.
    pub functions: Vec<Place>,
    /// Where the code of each line starts, in ascending order.
    pub lines: Vec<(u32, SourceLine)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceLine {
    /// An index into [`CodeMap::functions`].
    pub function: u32,
    pub line: u32,
}

/// What a disassembler needs besides a unit's map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// The code as it is in memory now, including any patches.
    pub bytes: Vec<u8>,
    /// The side exits, indexed by the number that each exit stub pushes.
    pub exits: Vec<ExitReport>,
    /// The offset of each patchpoint, and of the exit stub that it jumps to once it is patched.
    pub patchpoints: Vec<(u32, u32)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExitReport {
    pub source: SourceLine,
    pub reason: String,
    /// The type that a type guard expects. It is empty for other guards.
    pub expected: String,
    /// How often the exit has been taken.
    pub count: u32,
}

impl CodeMap {
    pub fn addresses(&self) -> Range<u64> {
        let Range { start, end } = self.instructions;
        self.address.saturating_add(start.into())..self.address.saturating_add(end.into())
    }

    pub fn place_of(&self, SourceLine { function, line }: SourceLine) -> Option<Place> {
        self.functions.get(function as usize).map(|place| Place { line, ..place.clone() })
    }

    pub fn line_at(&self, offset: u32) -> Option<SourceLine> {
        let after = self.lines.partition_point(|&(start, _)| start <= offset);
        after.checked_sub(1).map(|index| self.lines[index].1)
    }
}

impl Record {
    pub fn encode_to(&self, stream: &mut Vec<u8>) {
        let bytes = postcard::to_stdvec(self).expect("every record is plain data");
        stream.extend((bytes.len() as u32).to_le_bytes());
        stream.extend(bytes);
    }

    /// Consumes the complete records at the start of `stream`. It skips any that it cannot decode,
    /// since they may come from a later version.
    pub fn take_from(stream: &mut &[u8]) -> Vec<Record> {
        let mut records = Vec::new();
        while let Some((length, rest)) = stream.split_first_chunk()
            && let Some((bytes, rest)) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)
        {
            records.extend(postcard::from_bytes::<Record>(bytes));
            *stream = rest;
        }
        records
    }
}
