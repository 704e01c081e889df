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
    pub tag: u64,
    /// What its payload is.
    pub repr: Repr,
}

impl KindInfo {
    /// Describes a kind.
    pub const fn new(name: &'static str, tag: u64, repr: Repr) -> KindInfo {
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
    /// One word, NaN-boxed in the host's own way, with a payload under this mask of 32 to 51 low bits.
    /// A kind's tag is its whole word with a payload of zero. Kinds without a payload may differ under
    /// the mask alone. A float is itself, and needs no tag.
    NanMasked(u64),
}

impl Encoding {
    /// The top bits of the highest NaN that arithmetic makes.
    pub const NAN_TAG: u16 = 0xFFF8;
    pub(crate) const NAN_PAYLOAD_BITS: u32 = 48;
    pub(crate) const PAIR_TAG_OFFSET: i32 = 8;

    /// Bytes from one frame slot to the next.
    #[doc(hidden)]
    pub fn stride(self) -> i32 {
        if self == Encoding::Pair { 16 } else { 8 }
    }

    /// How many bits an integer's payload has.
    pub(crate) fn payload_bits(self) -> u32 {
        match self {
            Encoding::Pair => u64::BITS,
            Encoding::NanBoxed => Encoding::NAN_PAYLOAD_BITS,
            Encoding::LowBits(bits) => u64::BITS - u32::from(bits),
            Encoding::NanMasked(mask) => mask.count_ones(),
        }
    }
}

/// Which words are floats in [`Encoding::NanMasked`]: those whose bits under `mask` are below `bound`.
#[derive(Clone, Copy)]
pub(crate) struct FloatRange {
    pub mask: u64,
    pub bound: u64,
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

    /// The floats end at the lowest tag. If some tag is positive, they do so for both signs.
    pub(crate) fn float_range(&self, payload_mask: u64) -> FloatRange {
        let tags = self.kinds.iter().filter(|it| it.repr != Repr::Float).map(|it| it.tag);
        let are_negative = tags.clone().all(|tag| tag.cast_signed() < 0);
        let mask = !payload_mask & if are_negative { u64::MAX } else { u64::MAX >> 1 };
        FloatRange { mask, bound: tags.map(|tag| tag & mask).min().unwrap_or(mask) }
    }

    /// In [`Encoding::NanMasked`], all of a value's word counts as its tag.
    pub fn kind_of_tag(&self, tag: u64) -> Option<Kind> {
        let (is_float, payload_mask) = match self.encoding {
            Encoding::NanBoxed => (tag <= Encoding::NAN_TAG.into(), 0),
            Encoding::NanMasked(payload_mask) => {
                let FloatRange { mask, bound } = self.float_range(payload_mask);
                (tag & mask < bound, payload_mask)
            }
            Encoding::Pair | Encoding::LowBits(_) => (false, 0),
        };
        if is_float {
            return self.first_with(Repr::Float);
        }
        let has_tag = |info: &KindInfo| match info.repr {
            Repr::Unit => info.tag == tag,
            _ => info.tag == tag & !payload_mask,
        };
        self.kinds.iter().position(has_tag).map(|index| Kind(index as u8))
    }

    /// The word of a NaN-boxed kind, with a payload of zero.
    pub(crate) fn nan_of(&self, kind: Kind) -> u64 {
        match self.encoding {
            Encoding::NanBoxed => self.info(kind).tag << Encoding::NAN_PAYLOAD_BITS,
            _ => self.info(kind).tag,
        }
    }

    /// Splits the words of a packed value into its kind and payload.
    pub fn decode(&self, words: &[u64]) -> Option<(Kind, u64)> {
        let word = *words.first()?;
        let kind = self.kind_of_tag(match self.encoding {
            Encoding::Pair => *words.get(1)?,
            Encoding::NanBoxed => word >> Encoding::NAN_PAYLOAD_BITS,
            Encoding::LowBits(bits) => word & ((1 << bits) - 1),
            Encoding::NanMasked(_) => word,
        })?;
        let spare = u64::BITS - self.encoding.payload_bits();
        let payload = match (self.encoding, self.info(kind).repr) {
            (_, Repr::Unit) => 0,
            (Encoding::Pair, _) | (_, Repr::Float) => word,
            (Encoding::LowBits(bits), Repr::Int) => (word as i64 >> bits) as u64,
            (Encoding::LowBits(bits), Repr::Pointer) => word >> bits << bits,
            (_, Repr::Int) => ((word << spare) as i64 >> spare) as u64,
            (_, Repr::Pointer) => word << spare >> spare,
        };
        Some((kind, payload))
    }

    /// The first word of a packed value. Only a pair has more, which is its tag.
    pub fn encode(&self, kind: Kind, payload: u64) -> u64 {
        let KindInfo { tag, repr, .. } = *self.info(kind);
        let payload = if repr == Repr::Unit { 0 } else { payload };
        let spare = u64::BITS - self.encoding.payload_bits();
        match (self.encoding, repr) {
            (Encoding::Pair, _) | (_, Repr::Float) => payload,
            (Encoding::LowBits(bits), Repr::Int) => payload << bits | tag,
            (Encoding::LowBits(_), _) => payload | tag,
            _ => self.nan_of(kind) | payload << spare >> spare,
        }
    }
}
