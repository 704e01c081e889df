//! The encodings of guest values, written from their definitions and not with the
//! compiler's own code.

use jitd_agent::GuestValue;
use jitd_compiler::ir::{Encoding, Kind, Repr, ValueModel};

const UNKNOWN: &str = "a new encoding or payload needs its rule here";
const NAN_PAYLOAD_BITS: u32 = 48;

pub fn word_count(model: &ValueModel) -> usize {
    if model.encoding == Encoding::Pair { 2 } else { 1 }
}

/// How many of an integer's top bits must be copies of its sign.
pub fn spare_int_bits(model: &ValueModel) -> u32 {
    match model.encoding {
        Encoding::Pair => 0,
        Encoding::NanBoxed => 64 - NAN_PAYLOAD_BITS,
        Encoding::LowBits(bits) => bits.into(),
        Encoding::NanMasked(mask) => mask.leading_zeros(),
        _ => unreachable!("{UNKNOWN}"),
    }
}

/// The bits that a pointer may have.
pub fn pointer_mask(model: &ValueModel) -> u64 {
    match model.encoding {
        Encoding::Pair => u64::MAX,
        Encoding::NanBoxed => (1 << NAN_PAYLOAD_BITS) - 1,
        Encoding::LowBits(bits) => u64::MAX << bits,
        Encoding::NanMasked(mask) => mask,
        _ => unreachable!("{UNKNOWN}"),
    }
}

/// A value of `kind` with as much of `bits` as fits.
pub fn fitted(model: &ValueModel, kind: Kind, bits: u64) -> GuestValue {
    let spare = spare_int_bits(model);
    let payload = match model.info(kind).repr {
        Repr::Unit => 0,
        Repr::Int => ((bits << spare) as i64 >> spare) as u64,
        Repr::Pointer => bits & pointer_mask(model),
        Repr::Float if !is_boxable_float(model, bits) => f64::NAN.to_bits(),
        Repr::Float => bits,
        _ => unreachable!("{UNKNOWN}"),
    };
    GuestValue { kind, payload }
}

fn is_boxable_float(model: &ValueModel, bits: u64) -> bool {
    let mut tags = model.kinds.iter().filter(|it| it.repr != Repr::Float).map(|it| it.tag);
    match model.encoding {
        Encoding::NanBoxed => bits >> NAN_PAYLOAD_BITS <= Encoding::NAN_TAG.into(),
        Encoding::NanMasked(mask) if tags.clone().all(|tag| tag >> 63 == 1) => {
            tags.chain([u64::MAX]).all(|tag| bits < tag & !mask)
        }
        Encoding::NanMasked(mask) => tags.all(|tag| bits << 1 < (tag & !mask) << 1),
        _ => true,
    }
}

/// The second word is zero unless the encoding has two.
pub fn encode(model: &ValueModel, GuestValue { kind, payload }: GuestValue) -> [u64; 2] {
    let tag = model.info(kind).tag;
    match (model.encoding, model.info(kind).repr) {
        (Encoding::Pair, _) => [payload, tag],
        (_, Repr::Float) => [payload, 0],
        (Encoding::NanBoxed, _) => [tag << NAN_PAYLOAD_BITS | payload & pointer_mask(model), 0],
        (Encoding::LowBits(bits), Repr::Int) => [payload << bits | tag, 0],
        (Encoding::LowBits(_), _) => [payload | tag, 0],
        (Encoding::NanMasked(mask), _) => [tag | payload & mask, 0],
        _ => unreachable!("{UNKNOWN}"),
    }
}

pub fn kind_of_tag(model: &ValueModel, tag: u64) -> Option<Kind> {
    let (is_float, payload) = match model.encoding {
        Encoding::NanBoxed => (tag <= Encoding::NAN_TAG.into(), 0),
        Encoding::NanMasked(mask) => (is_boxable_float(model, tag), mask),
        _ => (false, 0),
    };
    let index = model.kinds.iter().position(|info| match (is_float, info.repr) {
        (true, repr) => repr == Repr::Float,
        (false, Repr::Unit) => info.tag == tag,
        (false, _) => info.tag == tag & !payload,
    });
    Some(Kind(index? as u8))
}

pub fn decode(model: &ValueModel, words: [u64; 2]) -> Option<GuestValue> {
    let tag = match model.encoding {
        Encoding::Pair => words[1],
        Encoding::NanBoxed => words[0] >> NAN_PAYLOAD_BITS,
        Encoding::LowBits(_) => words[0] & !pointer_mask(model),
        Encoding::NanMasked(_) => words[0],
        _ => unreachable!("{UNKNOWN}"),
    };
    let kind = kind_of_tag(model, tag)?;
    let bits = match (model.encoding, model.info(kind).repr) {
        (Encoding::LowBits(bits), Repr::Int) => words[0] >> bits,
        _ => words[0],
    };
    let value = fitted(model, kind, bits);
    // Only a pair has a payload that a kind may ignore.
    (model.encoding == Encoding::Pair || encode(model, value)[0] == words[0]).then_some(value)
}
