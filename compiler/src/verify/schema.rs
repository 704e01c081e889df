//! Checks that a host's kinds can be told apart in its encoding.

use crate::Error;
use crate::ir::*;

pub(super) fn check(schema: &Schema) -> Result<(), Error> {
    let ValueModel { encoding, kinds } = &schema.values;
    ensure!(kinds.len() <= KindSet::CAPACITY, "there are more than {} kinds", KindSet::CAPACITY);
    ensure!(
        (1..=ClassSet::CAPACITY).contains(&schema.classes.len()),
        "there must be 1 to {} classes",
        ClassSet::CAPACITY
    );
    if let Encoding::LowBits(bits) = encoding {
        ensure!((1..=8).contains(bits), "a tag must have 1 to 8 low bits");
    }
    for (index, KindInfo { name, tag, repr }) in kinds.iter().enumerate() {
        let (earlier, is_float) = (&kinds[..index], *repr == Repr::Float);
        let tags = match encoding {
            Encoding::Pair => 0..=u8::MAX.into(),
            Encoding::NanBoxed if is_float => {
                let is_first = earlier.iter().all(|other| other.repr != Repr::Float);
                ensure!(is_first, "kind {name} is a second float, and NaN boxing has room for one");
                0..=Encoding::NAN_TAG
            }
            Encoding::NanBoxed => Encoding::NAN_TAG + 1..=u16::MAX,
            Encoding::LowBits(bits) => {
                ensure!(!is_float, "kind {name} is a float, which leaves no low bits for a tag");
                0..=(1 << bits) - 1
            }
        };
        ensure!(tags.contains(tag), "kind {name} needs a tag in {tags:?}");
        ensure!(earlier.iter().all(|other| other.tag != *tag), "kind {name} repeats tag {tag}");
    }
    Ok(())
}
