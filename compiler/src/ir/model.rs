//! A host's description of its values, as data.

use super::{Kind, KindSet, Repr, Type};
use std::borrow::Cow;

/// How one kind of value is told from the others, and what it holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct KindInfo {
    /// For logs and advice.
    pub name: Cow<'static, str>,
    /// Its tag in the [`Encoding`].
    pub tag: u16,
    /// What its payload is.
    pub repr: Repr,
}

impl KindInfo {
    /// Describes a kind.
    pub const fn new(name: &'static str, tag: u16, repr: Repr) -> KindInfo {
        KindInfo { name: Cow::Borrowed(name), tag, repr }
    }
}

/// How a value lies in memory. Boxing an integer keeps only the bits that the encoding has room
/// for, so a host with narrow integers guards their range first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
    #[doc(hidden)]
    pub fn stride(self) -> i32 {
        if self == Encoding::Pair { 16 } else { 8 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct ValueModel {
    pub encoding: Encoding,
    /// Indexed by [`Kind`]. A bare integer or float is boxed as the first kind that holds one.
    pub kinds: Vec<KindInfo>,
}

#[doc(hidden)]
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

    /// The first word of a packed value. Only a pair has more, which is its tag.
    pub fn encode(&self, kind: Kind, payload: u64) -> u64 {
        let KindInfo { tag, repr, .. } = *self.info(kind);
        let (tag, payload) = (u64::from(tag), if repr == Repr::Unit { 0 } else { payload });
        match (self.encoding, repr) {
            (Encoding::Pair, _) | (_, Repr::Float) => payload,
            (Encoding::NanBoxed, _) => tag << Encoding::NAN_PAYLOAD_BITS | payload << 16 >> 16,
            (Encoding::LowBits(bits), Repr::Int) => payload << bits | tag,
            (Encoding::LowBits(_), _) => payload | tag,
        }
    }
}
