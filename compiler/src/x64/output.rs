//! What a compile yields: machine code, and the tables that the agent needs to install it, to patch
//! it and to deoptimize from it.
//!
//! The code is position independent, and holds addresses only in a pool of constants before its
//! entry. So installing it is a copy, and one store for each [`Relocation`]. `x64/abi.rs` states
//! how the code is entered and how it exits.

pub use super::abi::{ALIGNMENT, Location, NativeFrame, PATCHPOINT_NOP};
pub use super::exit_table::{Exit, ExitTable, Frame, Object, Recipe, TagTest};

use crate::ir::{Site, Symbol};
use serde::{Deserialize, Serialize};

/// A distance from the start of a unit's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CodeOffset(pub u32);

impl CodeOffset {
    pub fn bytes(self) -> usize {
        self.0 as usize
    }
}

/// The machine code of one unit, with its tables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// Constants, then instructions from `entry` on.
    pub bytes: Vec<u8>,
    pub entry: CodeOffset,
    /// The 8-byte words that need an address.
    pub relocations: Vec<(CodeOffset, Relocation)>,
    pub patchpoints: Vec<Patchpoint>,
    pub exits: ExitTable,
    /// Where the code of each bytecode instruction starts, in ascending order.
    pub sites: Vec<(CodeOffset, Site)>,
    /// Where the native frame changes, in ascending order, for unwinders. At the entry it is
    /// absent.
    pub frame_changes: Vec<(CodeOffset, NativeFrame)>,
}

/// The address that a word in the pool of constants must be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relocation {
    Symbol(Symbol),
    /// The routine that every exit calls.
    ExitHandler,
    /// A word of the agent's choice, from which the exit handler finds this code's tables.
    Owner,
}

/// A no-op that the agent overwrites with a jump to an exit when it invalidates the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patchpoint {
    pub at: CodeOffset,
    /// Where the patched jump goes.
    pub exit: CodeOffset,
}
