//! Boxing, unboxing and kind tests, against encodings that are written out by hand.

use crate::rig::*;
use jitd_agent::GuestValue;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::*;

/// Values at the edges of what the encoding holds.
pub fn samples(encoding: Encoding) -> Vec<GuestValue> {
    let spare_bits = match encoding {
        Encoding::Pair => 0,
        Encoding::NanBoxed => 16,
        Encoding::NanMasked(_) => 15,
        Encoding::LowBits(bits) => bits,
        _ => unreachable!("a new encoding needs its rule here"),
    };
    let ints = [0, 1, -1, i64::MAX >> spare_bits, i64::MIN >> spare_bits];
    let floats = [0.0, -0.0, -1.5, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    let others = [(NIL, 0), (TRUE, 0), (OBJECT, 8), (OBJECT, 0xFFFF_FFFF_FFF8)];
    let numbers = ints.map(|it| (INT, it as u64)).into_iter();
    let all = numbers.chain(floats.map(|it| (FLOAT, it.to_bits()))).chain(others);
    let held = all.filter(|&(kind, _)| model(encoding).all().contains(kind));
    held.map(|(kind, payload)| GuestValue { kind, payload }).collect()
}

pub fn encode(encoding: Encoding, GuestValue { kind, payload }: GuestValue) -> [u64; 2] {
    let tag = model(encoding).info(kind).tag;
    match (encoding, kind) {
        (Encoding::Pair, _) => [payload, tag],
        (Encoding::NanBoxed | Encoding::NanMasked(_), FLOAT) => [payload, 0],
        (Encoding::NanMasked(mask), _) => [tag | payload & mask, 0],
        (Encoding::NanBoxed, _) => [tag << 48 | payload & 0xFFFF_FFFF_FFFF, 0],
        (Encoding::LowBits(bits), INT) => [payload << bits | tag, 0],
        (Encoding::LowBits(_), _) => [payload | tag, 0],
        _ => unreachable!("a new encoding needs its rule here"),
    }
}

#[test]
fn a_guard_passes_exactly_its_kinds_and_reports_the_guilty_one() {
    for encoding in ENCODINGS {
        let all = model(encoding).all();
        for members in 1..(1 << all.iter().count()) - 1 {
            let wanted: KindSet = all.iter().filter(|kind| members >> kind.0 & 1 != 0).collect();
            let rig = Rig::encoded(EAGER, encoding);
            let entry = rig.compile(|b| {
                let value = b.get(Slot(0));
                b.set(Slot(1), value);
                b.resume_at(2);
                b.require_kind(value, wanted, Otherwise::Exit(Reason::Type));
                return_int(b, 1);
            });
            for sample in samples(encoding) {
                let passed = rig.run(entry, &mut encode(encoding, sample)) == 1;
                assert_eq!(
                    passed,
                    wanted.contains(sample.kind),
                    "{encoding:?} {wanted:?} {sample:?}"
                );
                if !passed {
                    let seen = rig.last_exit();
                    assert_eq!((seen.guilty, seen.slots), (Some(sample.kind), vec![sample]));
                }
            }
        }
    }
}

#[test]
fn unboxing_gives_the_payload_and_boxing_gives_the_words_back() {
    for encoding in ENCODINGS {
        for sample in samples(encoding) {
            let rig = Rig::encoded(EAGER, encoding);
            let entry = rig.compile(|b| {
                let value = b.get(Slot(0));
                let value = b.require_kind(value, sample.kind, Otherwise::Exit(Reason::Type));
                let (bits, boxed) = match sample.kind {
                    NIL | TRUE => (b.int(0), b.singleton(sample.kind)),
                    FLOAT => (b.op(Op::BitsOf, &[value]), b.boxed(FLOAT, value)),
                    kind => (b.unboxed(value), b.boxed(kind, value)),
                };
                let argument = b.argument();
                b.store_value(argument, word(2), boxed);
                b.ret(bits);
            });
            let words = encode(encoding, sample);
            let mut memory = [words, [0, 0]].concat();
            assert_eq!(rig.run(entry, &mut memory), sample.payload, "{encoding:?} {sample:?}");
            assert_eq!(memory[2..], words, "{encoding:?} {sample:?}");
        }
    }
}

#[test]
fn values_of_any_kind_survive_a_merge_and_a_select() {
    for encoding in ENCODINGS {
        let rig = Rig::encoded(EAGER, encoding);
        let entry = rig.compile(|b| {
            let (value, seven, other, done) = (b.get(Slot(0)), b.int(7), b.label(), b.label());
            let is_nil = b.is_kind(value, NIL);
            let selected = b.select(is_nil, seven, value);
            b.require_kind(value, NIL, Otherwise::Goto(other));
            b.goto(done, &[seven]);
            b.bind(other);
            let merged = b.join(done, value);
            b.set(Slot(1), selected);
            b.set(Slot(2), merged);
            b.resume_at(2);
            b.exit(Reason::Interrupt);
        });
        for sample in samples(encoding) {
            rig.run(entry, &mut encode(encoding, sample));
            let wanted =
                if sample.kind == NIL { GuestValue { kind: INT, payload: 7 } } else { sample };
            assert_eq!(rig.last_exit().slots, [wanted; 2], "{encoding:?}");
        }
    }
}
