//! The type lattice. A guest value's type is the set of kinds that it may have.

use serde::{Deserialize, Serialize};
use std::ops::{BitAnd, BitOr, Sub};

/// A dynamic type that a value's tag tells from the others, such as nil, integer or table. It is
/// the index of one of the kinds in the host's [`super::Schema`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kind(pub u8);

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KindSet(#[doc(hidden)] pub u32);

impl KindSet {
    /// The set with no kind.
    pub const EMPTY: KindSet = KindSet(0);
    /// The most kinds that a host can declare.
    pub const CAPACITY: usize = 32;

    /// The set of these kinds.
    pub const fn of(kinds: &[Kind]) -> KindSet {
        match kinds {
            [] => KindSet::EMPTY,
            [first, rest @ ..] => KindSet(1 << first.0 | KindSet::of(rest).0),
        }
    }

    pub(super) fn first(count: usize) -> KindSet {
        KindSet(((1u64 << count.min(KindSet::CAPACITY)) - 1) as u32)
    }

    /// Whether it has no kind.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether it has the kind.
    pub fn contains(self, kind: Kind) -> bool {
        self.intersects(kind)
    }

    /// Whether the two have a kind in common.
    pub fn intersects(self, other: impl Into<KindSet>) -> bool {
        !(self & other).is_empty()
    }

    /// Whether `other` has all of its kinds.
    pub fn is_within(self, other: impl Into<KindSet>) -> bool {
        (self - other).is_empty()
    }

    /// The only member, if there is exactly one.
    pub fn single(self) -> Option<Kind> {
        self.0.is_power_of_two().then(|| Kind(self.0.trailing_zeros() as u8))
    }

    /// Its kinds, in order.
    pub fn iter(self) -> impl Iterator<Item = Kind> + Clone {
        let without_lowest = |bits: &u32| Some(bits & bits.wrapping_sub(1));
        std::iter::successors(Some(self.0), without_lowest)
            .take_while(|&bits| bits != 0)
            .map(|bits| Kind(bits.trailing_zeros() as u8))
    }
}

impl From<Kind> for KindSet {
    fn from(kind: Kind) -> KindSet {
        KindSet(1 << kind.0)
    }
}

impl FromIterator<Kind> for KindSet {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> KindSet {
        kinds.into_iter().fold(KindSet::EMPTY, |set, kind| set | kind)
    }
}

impl<T: Into<KindSet>> BitOr<T> for KindSet {
    type Output = KindSet;
    fn bitor(self, other: T) -> KindSet {
        KindSet(self.0 | other.into().0)
    }
}

impl<T: Into<KindSet>> BitAnd<T> for KindSet {
    type Output = KindSet;
    fn bitand(self, other: T) -> KindSet {
        KindSet(self.0 & other.into().0)
    }
}

impl<T: Into<KindSet>> Sub<T> for KindSet {
    type Output = KindSet;
    fn sub(self, other: T) -> KindSet {
        KindSet(self.0 & !other.into().0)
    }
}

/// How a kind's payload is held once unboxed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Repr {
    /// The kind has one value, like `nil`.
    Unit,
    /// A signed integer.
    Int,
    /// A 64-bit float.
    Float,
    /// An address.
    Pointer,
}

impl Repr {
    #[doc(hidden)]
    pub fn unboxed(self) -> Type {
        match self {
            Repr::Unit => Type::Void,
            Repr::Int | Repr::Pointer => Type::Int,
            Repr::Float => Type::Float,
        }
    }
}

/// What a callee returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// Nothing.
    Void,
    #[doc(hidden)]
    Bool,
    /// A 64-bit integer or an address.
    Int,
    /// A 64-bit float.
    Float,
    /// A frame state.
    #[doc(hidden)]
    State,
    #[doc(hidden)]
    Guest(KindSet),
}

impl Type {
    /// The kinds that a guest value may have; none for any other type.
    #[doc(hidden)]
    pub fn kinds(self) -> KindSet {
        match self {
            Type::Guest(kinds) => kinds,
            _ => KindSet::EMPTY,
        }
    }

    #[doc(hidden)]
    pub fn is_guest(self) -> bool {
        matches!(self, Type::Guest(_))
    }

    /// The least type that holds both, if there is one.
    #[doc(hidden)]
    pub fn join(self, other: Type) -> Option<Type> {
        match (self, other) {
            (Type::Guest(a), Type::Guest(b)) => Some(Type::Guest(a | b)),
            _ => (self == other).then_some(self),
        }
    }
}
