//! What a compile yields, and the contract between that code and whoever runs it.
//!
//! Code is entered with the context in `r15` and its argument in `rdi`, and returns in `rax`. It
//! keeps `rbp` as a frame pointer, and preserves no other register but the context.
//!
//! To exit, it pushes the exit's index, puts [`Relocation::Owner`] in `r11`, and calls
//! [`Relocation::ExitHandler`]. The handler preserves every register but `r11`. It returns with the
//! zero flag set to go on after a pause, or with it clear and the unit's result in `r11`.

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

/// The bytes must be placed at a multiple of this.
pub const ALIGNMENT: usize = 64;

/// A patchpoint until it is patched. It lies inside one aligned 8-byte word.
pub const PATCHPOINT_NOP: [u8; 5] = [0x0F, 0x1F, 0x44, 0x00, 0x00];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// Constants, then instructions from `entry` on.
    pub bytes: Vec<u8>,
    pub entry: CodeOffset,
    /// The 8-byte words that need an address.
    pub relocations: Vec<(CodeOffset, Relocation)>,
    pub patchpoints: Vec<Patchpoint>,
    pub exits: Vec<Exit>,
    /// Where the code of each bytecode instruction starts, in ascending order.
    pub sites: Vec<(CodeOffset, Site)>,
    /// For unwinders, in ascending order. The entry has no frame yet.
    pub frame_changes: Vec<(CodeOffset, NativeFrame)>,
}

/// How much of its frame the code has from some instruction on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeFrame {
    Absent,
    /// The caller's frame pointer has been pushed.
    Started,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relocation {
    Symbol(Symbol),
    ExitHandler,
    /// Whatever lets the exit handler find this code's tables.
    Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patchpoint {
    pub at: CodeOffset,
    /// Where the patched jump goes.
    pub exit: CodeOffset,
}

/// Exits share the parts that are equal, which most are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub reason: Reason,
    pub blame: Site,
    pub is_pause: bool,
    /// For a kind guard: the kinds that pass, and the tag that did not.
    pub guilty: Option<(KindSet, Location)>,
    /// Outermost first.
    pub frames: Arc<[Arc<Frame>]>,
    pub objects: Arc<[Object]>,
}

/// An object that the code has not allocated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub kind: Kind,
    pub shape: Symbol,
    pub fields: Box<[Recipe]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub site: Site,
    pub base: Slot,
    pub note: u32,
    pub slots: Box<[(Slot, Recipe)]>,
}

/// How an exit gets a guest value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Recipe {
    Boxed(Kind, Location),
    /// The payload is the integer there plus a constant, with wrap-around.
    Sum(Kind, Location, i32),
    /// The first and the last word of the encoding.
    Packed([Location; 2]),
    /// By its index in the exit.
    Object(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// By hardware number.
    Gpr(u8),
    Xmm(u8),
    /// Relative to the frame pointer.
    Stack(i32),
    Bits(u64),
    Symbol(Symbol),
}
