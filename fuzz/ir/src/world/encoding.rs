//! The three encodings of guest values, written from their definitions and not with the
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
        _ => unreachable!("{UNKNOWN}"),
    }
}

/// The bits that a pointer may have.
pub fn pointer_mask(model: &ValueModel) -> u64 {
    match model.encoding {
        Encoding::Pair => u64::MAX,
        Encoding::NanBoxed => (1 << NAN_PAYLOAD_BITS) - 1,
        Encoding::LowBits(bits) => u64::MAX << bits,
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
        Repr::Float if model.encoding == Encoding::NanBoxed && !is_boxable_float(bits) => {
            f64::NAN.to_bits()
        }
        Repr::Float => bits,
        _ => unreachable!("{UNKNOWN}"),
    };
    GuestValue { kind, payload }
}

fn is_boxable_float(bits: u64) -> bool {
    bits >> NAN_PAYLOAD_BITS <= Encoding::NAN_TAG.into()
}

/// The second word is zero unless the encoding has two.
pub fn encode(model: &ValueModel, GuestValue { kind, payload }: GuestValue) -> [u64; 2] {
    let tag = u64::from(model.info(kind).tag);
    match (model.encoding, model.info(kind).repr) {
        (Encoding::Pair, _) => [payload, tag],
        (_, Repr::Float) => [payload, 0],
        (Encoding::NanBoxed, _) => [tag << NAN_PAYLOAD_BITS | payload & pointer_mask(model), 0],
        (Encoding::LowBits(bits), Repr::Int) => [payload << bits | tag, 0],
        (Encoding::LowBits(_), _) => [payload | tag, 0],
        _ => unreachable!("{UNKNOWN}"),
    }
}

pub fn kind_of_tag(model: &ValueModel, tag: u64) -> Option<Kind> {
    let is_float = model.encoding == Encoding::NanBoxed && tag <= Encoding::NAN_TAG.into();
    let index = model.kinds.iter().position(|info| match is_float {
        true => info.repr == Repr::Float,
        false => u64::from(info.tag) == tag,
    });
    Some(Kind(index? as u8))
}

pub fn decode(model: &ValueModel, words: [u64; 2]) -> Option<GuestValue> {
    let tag = match model.encoding {
        Encoding::Pair => words[1],
        Encoding::NanBoxed => words[0] >> NAN_PAYLOAD_BITS,
        Encoding::LowBits(_) => words[0] & !pointer_mask(model),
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
