//! Loads and stores of each width, also where they fold into other instructions.

use crate::machine_ops::INTS;
use crate::rig::*;
use jitd_agent::ir::*;

const WIDTHS: [(Width, u64); 4] =
    [(Width::U8, 0xFF), (Width::U16, 0xFFFF), (Width::U32, 0xFFFF_FFFF), (Width::U64, u64::MAX)];

#[test]
fn a_narrow_store_leaves_its_neighbours_and_a_narrow_load_extends_with_zeros() {
    const FILL: u64 = 0xA5A5_A5A5_A5A5_A5A5;
    for (width, mask) in WIDTHS {
        for (number, is_constant) in INTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let rig = Rig::new(EAGER);
            let entry = rig.compile(|b| {
                let (memory, place) = (b.argument(), Access::new(HEAP, width, 8));
                let value = if is_constant { b.int(number) } else { b.load(memory, word(0)) };
                b.store(memory, place, value);
                let loaded = b.load(memory, place);
                b.ret(loaded);
            });
            let (mut memory, kept) = ([number as u64, FILL], number as u64 & mask);
            assert_eq!(rig.run(entry, &mut memory), kept, "{width} {number}");
            assert_eq!(memory[1], FILL & !mask | kept, "{width} {number}");
        }
    }
}

#[test]
fn a_narrow_load_compares_as_the_whole_word_that_it_yields() {
    for (width, mask) in WIDTHS {
        for number in INTS {
            let rig = Rig::new(EAGER);
            let entry = rig.compile(|b| {
                let (memory, one, zero) = (b.argument(), b.int(1), b.int(0));
                for (index, op) in [Op::Ieq, Op::Ilt, Op::Ile, Op::Ult, Op::Iand].iter().enumerate()
                {
                    let loaded = b.load(memory, Access::new(HEAP, width, 0));
                    let mut test = b.op_int(*op, loaded, number);
                    if *op == Op::Iand {
                        test = b.op_int(Op::Ieq, test, 0);
                    }
                    let truth = b.select(test, one, zero);
                    b.store(memory, word(1 + index), truth);
                }
                b.ret(zero);
            });
            for input in INTS {
                let (mut memory, a, b) = ([input as u64; 6], input & mask as i64, number);
                rig.run(entry, &mut memory);
                let wanted = [a == b, a < b, a <= b, (a as u64) < b as u64, a & b == 0];
                assert_eq!(memory[1..], wanted.map(u64::from), "{width} {input} {number}");
            }
        }
    }
}

#[test]
fn an_indexed_address_finds_its_element() {
    for shift in 0..=4 {
        let rig = Rig::new(EAGER);
        let entry = rig.compile(|b| {
            let context = b.op(Op::Context, &[]);
            let index = b.load(context, word(0));
            let scaled = b.op_int(Op::Shl, index, shift);
            let argument = b.argument();
            let element = b.op(Op::Iadd, &[argument, scaled]);
            let beyond = b.op_int(Op::Iadd, element, 24);
            let loaded = b.load(beyond, word(0).plus(-8));
            b.ret(loaded);
        });
        assert_eq!(rig.run(entry, &mut [16 >> shift, 1, 2, 3, 44, 5]), 44);
    }
}

#[test]
fn a_load_is_not_moved_past_a_store() {
    let rig = Rig::new(EAGER);
    let entry = rig.compile(|b| {
        let (memory, new) = (b.argument(), b.int(9));
        let old = b.load(memory, word(0));
        b.store(memory, word(0), new);
        let product = b.op_int(Op::Imul, old, 3);
        b.ret(product);
    });
    assert_eq!(rig.run(entry, &mut [5]), 15);
}
