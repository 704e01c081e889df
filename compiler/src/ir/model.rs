//! A host's description of its values, as data.

use super::{Kind, KindSet, Repr, Type};
use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KindInfo {
    pub name: Cow<'static, str>,
    pub tag: u16,
    pub repr: Repr,
}

impl KindInfo {
    pub const fn new(name: &'static str, tag: u16, repr: Repr) -> KindInfo {
        KindInfo { name: Cow::Borrowed(name), tag, repr }
    }
}

/// How a value lies in memory. Boxing an integer keeps only the bits that the encoding has room
/// for, so a host with narrow integers guards their range first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Sixteen bytes: an 8-byte payload, then a tag byte. The rest is never touched.
    Pair,
    /// One word. A float is itself; any other kind has a tag above [`Encoding::NAN_TAG`] in the
    /// top 16 bits and a 48-bit payload.
    NanBoxed,
    /// One word with a tag in this many low bits. Integers are shifted; pointers are aligned.
    LowBits(u8),
}

impl Encoding {
    /// The top bits of the highest NaN that arithmetic makes.
    pub const NAN_TAG: u16 = 0xFFF8;
    pub(crate) const NAN_PAYLOAD_BITS: i64 = 48;
    pub(crate) const PAIR_TAG_OFFSET: i32 = 8;

    /// Bytes from one frame slot to the next.
    pub fn stride(self) -> i32 {
        if self == Encoding::Pair { 16 } else { 8 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueModel {
    pub encoding: Encoding,
    /// Indexed by [`Kind`]. A bare integer or float is boxed as the first kind that holds one.
    pub kinds: Vec<KindInfo>,
}

impl ValueModel {
    pub fn info(&self, kind: Kind) -> &KindInfo {
        &self.kinds[usize::from(kind.0)]
    }

    pub fn all(&self) -> KindSet {
        KindSet::first(self.kinds.len())
    }

    pub fn first_with(&self, repr: Repr) -> Option<Kind> {
        self.kinds.iter().position(|info| info.repr == repr).map(|index| Kind(index as u8))
    }

    /// The type of the payload that all of `kinds` share.
    pub fn payload_type(&self, kinds: KindSet) -> Option<Type> {
        if let Some(kind) = kinds.single() {
            return Some(self.info(kind).repr.unboxed());
        }
        let mut reprs = kinds.iter().map(|kind| self.info(kind).repr);
        let first = reprs.next()?;
        let alike = |repr: Repr| match self.encoding {
            Encoding::Pair => repr.unboxed() == first.unboxed(),
            _ => repr == first,
        };
        reprs.all(alike).then(|| first.unboxed())
    }

    pub fn kind_of_tag(&self, tag: u64) -> Option<Kind> {
        if self.encoding == Encoding::NanBoxed && tag <= u64::from(Encoding::NAN_TAG) {
            return self.first_with(Repr::Float);
        }
        self.all().iter().find(|&kind| u64::from(self.info(kind).tag) == tag)
    }

    /// Splits the words of a packed value into its kind and payload.
    pub fn decode(&self, words: &[u64]) -> Option<(Kind, u64)> {
        let word = *words.first()?;
        let kind = self.kind_of_tag(match self.encoding {
            Encoding::Pair => *words.get(1)?,
            Encoding::NanBoxed => word >> Encoding::NAN_PAYLOAD_BITS,
            Encoding::LowBits(bits) => word & ((1 << bits) - 1),
        })?;
        let payload = match (self.encoding, self.info(kind).repr) {
            (_, Repr::Unit) => 0,
            (Encoding::Pair, _) | (_, Repr::Float) => word,
            (Encoding::NanBoxed, Repr::Int) => ((word << 16) as i64 >> 16) as u64,
            (Encoding::NanBoxed, Repr::Pointer) => word << 16 >> 16,
            (Encoding::LowBits(bits), Repr::Int) => (word as i64 >> bits) as u64,
            (Encoding::LowBits(bits), Repr::Pointer) => word >> bits << bits,
        };
        Some((kind, payload))
    }
}
