//! A random host: its kinds, the classes that divide its memory, and inputs that suit both.

use super::{Generator, constants};
use crate::world::encoding::fitted;
use crate::world::memory::{CLOCK, FIRST_SLOT, SLOT_SIZE, cells};
use crate::world::{Content, Input};
use fastrand::Rng;
use jitd_compiler::ir::*;
use std::ops::Range;
use std::sync::Arc;

/// The alias classes that follow the built-in `frame`.
const CLASSES: [(&str, Mutability); 4] = [
    ("heap", Mutability::Mutable),
    ("other", Mutability::Mutable),
    ("fixed", Mutability::Immutable),
    ("shared", Mutability::Volatile),
];
pub(super) const HEAP: AliasClass = AliasClass(1);
pub(super) const OTHER: AliasClass = AliasClass(2);
pub(super) const FIXED: AliasClass = AliasClass(3);
pub(super) const SHARED: AliasClass = AliasClass(4);
pub(super) const ALL_CLASSES: [AliasClass; 5] = [AliasClass::FRAME, HEAP, OTHER, FIXED, SHARED];
pub(super) const AREA_SIZE: usize = 64;

/// The words of a class, or its slots. The volatile words end with the clock.
pub(super) fn area(class: AliasClass, of_slots: bool) -> Range<usize> {
    let start = match (class, of_slots) {
        (SHARED, false) => CLOCK + 8 - AREA_SIZE,
        _ => usize::from(class.0) * AREA_SIZE + if of_slots { FIRST_SLOT } else { 0 },
    };
    start..start + AREA_SIZE
}

/// The offset of a word or slot that lies in no area, if there are so many.
pub(super) fn spare_cell(index: usize, is_slot: bool) -> Option<usize> {
    let start = if is_slot { area(SHARED, true).end } else { area(FIXED, false).end };
    (index < 12).then_some(start + index * SLOT_SIZE)
}

pub(super) struct Declarations {
    /// The alias keys: one for each half of an area.
    pub keys: [Symbol; 2],
    /// The kind that most values have, so that most guards for it pass.
    pub usual_kind: Kind,
    /// The values in the immutable slots.
    pub fixed_kinds: KindSet,
}

/// Each kind takes a NaN of its own, but those without a payload may share one.
fn masked_model(rng: &mut Rng) -> ValueModel {
    let mask = [(1 << 32) - 1, (1 << 47) - 1, (1 << 48) - 1][rng.usize(..3)];
    let signs: &[u64] = if rng.bool() { &[0xFFF8] } else { &[0xFFF8, 0x7FF8] };
    let mut nans =
        Vec::from_iter(signs.iter().flat_map(|top| (1..8).map(move |it| (top + it) << 48)));
    rng.shuffle(&mut nans);
    let kinds = (0..rng.usize(2..=6)).map(|index| {
        let (repr, tag) = match rng.u8(..4) {
            _ if index == 0 && rng.u8(..4) > 0 => (Repr::Float, 0),
            0 => (Repr::Int, nans[index]),
            1 => (Repr::Pointer, nans[index]),
            2 => (Repr::Unit, nans[index]),
            _ => (Repr::Unit, nans[6] + index as u64),
        };
        named_kind(index, tag, repr)
    });
    ValueModel { encoding: Encoding::NanMasked(mask), kinds: kinds.collect() }
}

fn named_kind(index: usize, tag: u64, repr: Repr) -> KindInfo {
    let mut info = KindInfo::new("", tag, repr);
    info.name = format!("{repr}{index}").into();
    info
}

fn model(rng: &mut Rng) -> ValueModel {
    if rng.u8(..4) == 0 {
        return masked_model(rng);
    }
    let encoding = [Encoding::Pair, Encoding::NanBoxed, Encoding::LowBits(rng.u8(1..=8))];
    let encoding = encoding[rng.usize(..3)];
    let mut tags: Vec<u16> = match encoding {
        Encoding::Pair => (0..if rng.bool() { 8 } else { 256 }).collect(),
        Encoding::NanBoxed => (Encoding::NAN_TAG..=u16::MAX).collect(),
        Encoding::LowBits(bits) => (0..1 << bits).collect(),
        _ => unreachable!("{encoding:?} is never chosen"),
    };
    let count = if rng.u8(..32) == 0 { KindSet::CAPACITY } else { rng.usize(2..=7) };
    let kinds = (0..count.min(tags.len())).map(|index| {
        let tag = tags.swap_remove(rng.usize(..tags.len()));
        let repr = match encoding {
            Encoding::Pair if rng.u8(..4) == 0 => Repr::Float,
            Encoding::NanBoxed if tag == Encoding::NAN_TAG => Repr::Float,
            _ => [Repr::Int, Repr::Pointer, Repr::Unit][rng.usize(..3)],
        };
        named_kind(index, tag.into(), repr)
    });
    ValueModel { encoding, kinds: kinds.collect() }
}

pub(super) fn declare(rng: &mut Rng) -> (Declarations, Unit) {
    let model = model(rng);
    let [usual_kind, other] = [(); 2].map(|()| Kind(rng.u8(..model.kinds.len() as u8)));
    let mut unit = Unit::new(Arc::new(Schema::of_model(model, &CLASSES)));
    for name in ["outer", "inner"] {
        unit.functions.push(name.into());
    }
    // The keys' addresses serve as data, and may be equal.
    let keys = [(); 2].map(|()| unit.symbols.push((rng.i64(1..4) << 12).to_string()));
    (Declarations { keys, usual_kind, fixed_kinds: KindSet::of(&[usual_kind, other]) }, unit)
}

impl Generator {
    /// The symbol with this name, which says what it is bound to.
    pub(super) fn symbol(&mut self, name: String) -> Value {
        let known = self.unit.symbols.iter().find(|(_, known)| **known == name).map(|(it, _)| it);
        let symbol = known.unwrap_or_else(|| self.unit.symbols.push(name));
        self.unit.graph.symbol(symbol)
    }

    pub(super) fn input(&mut self) -> Input {
        let mut memory = Vec::new();
        for class in ALL_CLASSES {
            for offset in cells(area(class, false)) {
                let is_float = self.one_in(3);
                memory.push((offset, Content::Word(self.bits(is_float))));
            }
            let kinds = if class == FIXED { self.declared.fixed_kinds } else { self.model().all() };
            for offset in cells(area(class, true)) {
                let kind = self.kind_among(kinds);
                let bits = self.bits(self.model().info(kind).repr == Repr::Float);
                memory.push((offset, Content::Value(fitted(self.model(), kind, bits))));
            }
        }
        Input { argument: self.bits(false), memory }
    }

    pub(super) fn bits(&mut self, of_float: bool) -> u64 {
        match of_float {
            true => constants::float(&mut self.rng).to_bits(),
            false => constants::int(&mut self.rng) as u64,
        }
    }
}
