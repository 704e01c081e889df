//! What a compile yields: machine code, and the tables that the agent needs to install it, to patch
//! it and to deoptimize from it.
//!
//! The code is position independent, and holds addresses only in a pool of constants before its
//! entry. So installing it is a copy, and one store for each [`Relocation`]. `x64/abi.rs` states
//! how the code is entered and how it exits.

pub use super::abi::{ALIGNMENT, Location, NativeFrame, PATCHPOINT_NOP};

use crate::ir::{Kind, KindSet, Reason, Site, Slot, Symbol};
use std::sync::Arc;

/// A distance from the start of a unit's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeOffset(pub u32);

impl CodeOffset {
    pub fn bytes(self) -> usize {
        self.0 as usize
    }
}

/// The machine code of one unit, with its tables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// Constants, then instructions from `entry` on.
    pub bytes: Vec<u8>,
    pub entry: CodeOffset,
    /// The 8-byte words that need an address.
    pub relocations: Vec<(CodeOffset, Relocation)>,
    pub patchpoints: Vec<Patchpoint>,
    /// By the index that the exit's stub pushes.
    pub exits: Vec<Exit>,
    /// Where the code of each bytecode instruction starts, in ascending order.
    pub sites: Vec<(CodeOffset, Site)>,
    /// Where the native frame changes, in ascending order, for unwinders. At the entry it is
    /// absent.
    pub frame_changes: Vec<(CodeOffset, NativeFrame)>,
}

/// The address that a word in the pool of constants must be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relocation {
    Symbol(Symbol),
    /// The routine that every exit calls.
    ExitHandler,
    /// A word of the agent's choice, from which the exit handler finds this code's tables.
    Owner,
}

/// A no-op that the agent overwrites with a jump to an exit when it invalidates the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patchpoint {
    pub at: CodeOffset,
    /// Where the patched jump goes.
    pub exit: CodeOffset,
}

/// All that is needed to deoptimize at one guard. Exits share their equal parts, which most are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub reason: Reason,
    /// The instruction that the guard came from. It can differ from the one at which the guest
    /// resumes.
    pub blame: Site,
    /// Whether the host may let the compiled code continue.
    pub is_pause: bool,
    /// For a kind guard: the kinds that pass, and where the tag is that did not.
    pub guilty: Option<(KindSet, Location)>,
    /// Outermost first.
    pub frames: Arc<[Arc<Frame>]>,
    pub objects: Arc<[Object]>,
}

/// A virtual object, which the host must allocate at the exit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub kind: Kind,
    pub shape: Symbol,
    pub fields: Box<[Recipe]>,
}

/// A guest frame to rebuild. `slots` has those that are not up to date in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub site: Site,
    pub base: Slot,
    pub note: u32,
    pub slots: Box<[(Slot, Recipe)]>,
}

/// How an exit reconstructs a guest value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Recipe {
    /// From its kind and the location of its payload.
    Boxed(Kind, Location),
    /// Like `Boxed`, but the payload is the integer there plus a constant, with wrap-around.
    Sum(Kind, Location, i32),
    /// From the first and the last word of its encoding.
    Packed([Location; 2]),
    /// It is the virtual object with this index in the exit.
    Object(u8),
}
