//! Checks that a host's kinds can be told apart in its encoding.

use crate::Error;
use crate::ir::*;

/// The NaN that arithmetic makes, without its sign.
const QUIET_NAN: u64 = 0x7FF8 << 48;

macro_rules! require {
    ($holds:expr, $($problem:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(Error::Schema(format!($($problem)*)));
        }
    };
}

pub(super) fn check(schema: &Schema) -> Result<(), Error> {
    let ValueModel { encoding, kinds } = &schema.values;
    require!(
        kinds.len() <= KindSet::CAPACITY,
        "there are more than {} kinds; let several classes share one",
        KindSet::CAPACITY
    );
    require!(
        (1..=ClassSet::CAPACITY).contains(&schema.classes.len()),
        "there are more than {} alias classes; join some",
        ClassSet::CAPACITY - 1
    );
    check_encoding(*encoding)?;
    for (index, kind @ KindInfo { name, tag, repr }) in kinds.iter().enumerate() {
        check_tag(*encoding, kind)?;
        for other in &kinds[..index] {
            let is_second_float = [*repr, other.repr] == [Repr::Float; 2];
            require!(
                *encoding == Encoding::Pair || !is_second_float,
                "kind {name} is a second float, and NaN boxing has room for one"
            );
            require!(
                !overlap(*encoding, kind, other),
                "kind {name} repeats tag {tag:#x} of kind {}; give it its own, or make them one kind",
                other.name
            );
        }
    }
    Ok(())
}

fn check_encoding(encoding: Encoding) -> Result<(), Error> {
    match encoding {
        Encoding::LowBits(bits) => {
            require!((1..=8).contains(&bits), "a tag must have 1 to 8 low bits, and not {bits}");
        }
        Encoding::NanMasked(mask) => {
            require!(
                mask.trailing_ones() == mask.count_ones() && (32..=51).contains(&mask.count_ones()),
                "the payload mask is {mask:#x}; it must be the lowest 32 to 51 bits"
            );
        }
        Encoding::Pair | Encoding::NanBoxed => {}
    }
    Ok(())
}

fn check_tag(encoding: Encoding, KindInfo { name, tag, repr }: &KindInfo) -> Result<(), Error> {
    let (is_float, nan_tag) = (*repr == Repr::Float, u64::from(Encoding::NAN_TAG));
    let (lowest, highest) = match encoding {
        Encoding::Pair => (0, u8::MAX.into()),
        Encoding::NanBoxed if is_float => (0, nan_tag),
        Encoding::NanBoxed => (nan_tag + 1, u16::MAX.into()),
        Encoding::LowBits(bits) => {
            require!(
                !is_float,
                "kind {name} is a float, which leaves no low bits for a tag; keep floats in objects"
            );
            (0, (1 << bits) - 1)
        }
        Encoding::NanMasked(_) if is_float => (0, 0),
        Encoding::NanMasked(mask) => {
            require!(
                tag & !mask & (u64::MAX >> 1) > QUIET_NAN,
                "kind {name} has the tag {tag:#x}, which a float can be; without its sign and its payload it must be above {QUIET_NAN:#x}"
            );
            require!(
                *repr == Repr::Unit || tag & mask == 0,
                "kind {name} has the tag {tag:#x}; clear the bits of its payload, {mask:#x}"
            );
            return Ok(());
        }
    };
    let remedy = match encoding {
        Encoding::NanBoxed => ", or else the encoding in which the host gives the mask",
        _ => "",
    };
    require!(
        (lowest..=highest).contains(tag),
        "kind {name} has the tag {tag:#x}, and needs one from {lowest:#x} to {highest:#x}{remedy}"
    );
    Ok(())
}

/// Whether some value would be of both kinds.
fn overlap(encoding: Encoding, first: &KindInfo, second: &KindInfo) -> bool {
    match encoding {
        Encoding::NanMasked(mask) if [first.repr, second.repr] != [Repr::Unit; 2] => {
            first.tag & !mask == second.tag & !mask
        }
        _ => first.tag == second.tag,
    }
}
