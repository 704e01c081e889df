//! What loads, stores and calls may touch.
//!
//! The compiler cannot analyze a host's heap or its routines, so the host declares what it needs to
//! know: an alias class for each access, and the classes and effects of each callee. The passes
//! trust those declarations.

use super::{Symbol, Type};

/// A part of memory that the host declares, by its index in the [`super::Schema`].
/// Accesses in different classes never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AliasClass(pub u8);

impl AliasClass {
    /// Frame slots and the host's records of frames. An exit writes these again, so a store here
    /// is no visible effect. Every schema starts with this class.
    pub const FRAME: AliasClass = AliasClass(0);
}

/// When the memory of an alias class can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, Hash)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Mutability {
    /// At a store to the class, or in a call that says that it writes there.
    Mutable,
    /// Never changes once compiled code can see it.
    Immutable,
    /// May change at any time, so every load is made.
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct ClassSet(pub u32);

impl ClassSet {
    pub const NONE: ClassSet = ClassSet(0);
    pub const ALL: ClassSet = ClassSet(u32::MAX);
    /// The most alias classes that a host can declare.
    pub const CAPACITY: usize = 32;

    pub const fn of(classes: &[AliasClass]) -> ClassSet {
        match classes {
            [] => ClassSet::NONE,
            [first, rest @ ..] => ClassSet(1 << first.0 | ClassSet::of(rest).0),
        }
    }

    pub fn iter(self) -> impl Iterator<Item = AliasClass> {
        (0..Self::CAPACITY as u8).filter(move |bit| self.0 >> bit & 1 != 0).map(AliasClass)
    }
}

/// The size of a number in memory. A load extends an integer with zeros, unless it is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Width {
    /// One byte.
    U8,
    /// Two bytes.
    U16,
    /// Four bytes. Also the width of single-precision floats.
    U32,
    /// Also the width of floats and of guest values.
    U64,
}

impl Width {
    #[doc(hidden)]
    pub fn bytes(self) -> usize {
        1 << self as usize
    }
}

/// A place in memory, relative to an address operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// The part of memory that it lies in.
    pub class: AliasClass,
    /// Accesses with different keys never overlap. One without a key may overlap any.
    pub key: Option<Symbol>,
    /// How much is read or written.
    pub width: Width,
    /// In bytes from the address.
    pub offset: i32,
}

impl Access {
    /// A place with no key.
    pub const fn new(class: AliasClass, width: Width, offset: usize) -> Access {
        Access { class, key: None, width, offset: offset as i32 }
    }

    /// A word, a float or a guest value at the address itself.
    pub const fn of(class: AliasClass) -> Access {
        Access::new(class, Width::U64, 0)
    }

    /// The same place, known to overlap none with another key.
    pub const fn keyed(self, key: Symbol) -> Access {
        Access { key: Some(key), ..self }
    }

    /// The place so many bytes further on.
    pub const fn plus(self, offset: i32) -> Access {
        Access { offset: self.offset + offset, ..self }
    }
}

bitflags::bitflags! {
    /// What a callee may do besides reading and writing memory.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Effects: u32 {
        /// It may leave by `longjmp`, so the slots must be in memory.
        const THROW = 1;
        /// It may run the collector.
        const COLLECT = 2;
        /// It may run guest code, and so cannot be repeated.
        const RUN_GUEST = 4;
        /// It may invalidate an assumption, so a patchpoint follows its instruction.
        const INVALIDATE = 8;
        /// Returns something new each time, and is otherwise harmless to call again after an exit.
        const ALLOCATE = 16;
    }
}

impl Effects {
    /// The effects that need the guest frames in memory.
    pub const SEE_FRAMES: Effects =
        Effects::THROW.union(Effects::COLLECT).union(Effects::RUN_GUEST);
}

/// How a callee takes its arguments, and which registers it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Convention {
    /// The platform's C convention. A guest value is passed as the words of its encoding.
    C,
    /// A C function with integer arguments that is rarely called. The call saves all registers,
    /// so it costs the code around it nothing.
    Cold,
    /// Another unit's entry: one argument, the same context, and no register kept.
    Compiled,
}

/// What the compiler knows of a function that it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Callee {
    #[doc(hidden)]
    pub convention: Convention,
    /// `Void`, `Int` or `Float`.
    #[doc(hidden)]
    pub result: Type,
    #[doc(hidden)]
    pub reads: ClassSet,
    #[doc(hidden)]
    pub writes: ClassSet,
    #[doc(hidden)]
    pub effects: Effects,
}

impl Callee {
    /// A C function that may do anything.
    pub const fn new(result: Type) -> Callee {
        let (reads, writes, effects) = (ClassSet::ALL, ClassSet::ALL, Effects::all());
        Callee { convention: Convention::C, result, reads, writes, effects }
    }

    /// A C function of its arguments alone.
    pub const fn pure(result: Type) -> Callee {
        let (reads, writes, effects) = (ClassSet::NONE, ClassSet::NONE, Effects::empty());
        Callee { convention: Convention::C, result, reads, writes, effects }
    }

    /// The same callee, reading these classes and no others.
    pub const fn reading(self, classes: &[AliasClass]) -> Callee {
        Callee { reads: ClassSet::of(classes), ..self }
    }

    /// The same callee, writing these classes and no others.
    pub const fn writing(self, classes: &[AliasClass]) -> Callee {
        Callee { writes: ClassSet::of(classes), ..self }
    }

    /// The same callee, with these effects and no others.
    pub const fn with(self, effects: Effects) -> Callee {
        Callee { effects, ..self }
    }

    /// The same callee, with another convention.
    pub const fn by(self, convention: Convention) -> Callee {
        Callee { convention, ..self }
    }

    /// Whether a call can be dropped when its result is unused, or shared with an equal one.
    pub(crate) fn only_reads(self) -> bool {
        self.writes == ClassSet::NONE && self.effects.is_empty()
    }
}
