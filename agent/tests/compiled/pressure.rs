//! More live values than there are registers, across exits, pauses and calls.

use crate::rig::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::*;
use jitd_agent::{GuestValue, Request, Routine};

const COUNT: usize = 24;

fn int_at(index: usize) -> i64 {
    (index as i64 - 12) * 0x1_0203_0405
}

fn float_at(index: usize) -> f64 {
    index as f64 * -1.25
}

/// Known numbers that the compiler cannot know, since they come from volatile loads.
pub struct Pressure {
    ints: Vec<Value>,
    floats: Vec<Value>,
}

impl Pressure {
    pub fn start(b: &mut Request) -> Pressure {
        static ZERO: u64 = 0;
        let symbol = b.symbol(&raw const ZERO as usize, || "zero".into());
        let address = b.address_of(symbol);
        let mut hide = |bits: i64| {
            let zero = b.load(address, Access::new(AliasClass::FRAME, Width::U64, 0));
            b.op_int(Op::Ixor, zero, bits)
        };
        let ints = (0..COUNT).map(|index| hide(int_at(index))).collect();
        let bits: Vec<_> = (0..COUNT).map(|index| hide(float_at(index).to_bits() as i64)).collect();
        let one = b.float(1.0);
        let to_float = |bits| {
            let float = b.op(Op::FromBits, &[bits]);
            // Keeps the conversion from folding against its inverse.
            b.op(Op::Fmul, &[float, one])
        };
        Pressure { ints, floats: bits.into_iter().map(to_float).collect() }
    }

    /// Zero if every value is still what it was.
    pub fn mismatch(&self, b: &mut Request) -> Value {
        (0..COUNT).fold(b.int(0), |mismatch, index| {
            let bits = b.op(Op::BitsOf, &[self.floats[index]]);
            let int = b.op_int(Op::Ixor, self.ints[index], int_at(index));
            let float = b.op_int(Op::Ixor, bits, float_at(index).to_bits() as i64);
            let both = b.op(Op::Ior, &[int, float]);
            b.op(Op::Ior, &[mismatch, both])
        })
    }

    /// Puts the values in slots, and returns what an exit must find there.
    fn fill_slots(&self, b: &mut Request) -> Vec<GuestValue> {
        let ints = (0..COUNT).map(|index| (self.ints[index], INT, int_at(index) as u64));
        let floats = (0..COUNT).map(|index| (self.floats[index], FLOAT, float_at(index).to_bits()));
        let kinds = b.any_kind();
        let boxable = ints.chain(floats).filter(|&(_, kind, _)| kinds.contains(kind));
        let fill = |(slot, (value, kind, payload))| {
            b.set(Slot(slot), value);
            GuestValue { kind, payload }
        };
        let expected = (0..).zip(boxable).map(fill).collect();
        b.resume_at(2);
        expected
    }
}

#[test]
fn an_exit_finds_values_in_registers_and_spill_slots() {
    for encoding in ENCODINGS {
        let (rig, mut expected) = (Rig::encoded(EAGER, encoding), Vec::new());
        let entry = rig.compile(|b| {
            let pressure = Pressure::start(b);
            expected = pressure.fill_slots(b);
            let argument = b.argument();
            let flag = b.load(argument, word(0));
            let is_clear = b.op_int(Op::Ieq, flag, 0);
            b.require(is_clear, Otherwise::Exit(Reason::Bounds));
            let mismatch = pressure.mismatch(b);
            b.ret(mismatch);
        });
        assert_eq!((rig.run(entry, &mut [0]), rig.run(entry, &mut [1])), (0, EXITED));
        let seen = rig.last_exit();
        assert_eq!((seen.reason, seen.pc, seen.slots), (Reason::Bounds, 2, expected));
    }
}

#[test]
fn a_pause_shows_every_value_and_resumes_with_them() {
    for encoding in ENCODINGS {
        let (rig, mut expected) = (Rig::encoded(EAGER, encoding), Vec::new());
        let entry = rig.compile(|b| {
            let pressure = Pressure::start(b);
            expected = pressure.fill_slots(b);
            for index in 0..2 {
                let argument = b.argument();
                let flag = b.load(argument, word(index));
                let is_set = b.op_int(Op::Ieq, flag, 1);
                b.pause_if(is_set, Reason::Collect);
            }
            let mismatch = pressure.mismatch(b);
            b.ret(mismatch);
        });
        for (mut flags, pauses) in [([0, 0], 0), ([0, 1], 1), ([1, 1], 2)] {
            assert_eq!(rig.run(entry, &mut flags), 0);
            let slots: Vec<_> = rig.exits.take().into_iter().map(|seen| seen.slots).collect();
            assert_eq!(slots, vec![expected.clone(); pauses]);
        }
        assert_eq!(rig.agent.stats().deopts, 0);
    }
}

/// Depends on the order of its arguments, and on the stack being aligned.
extern "C" fn mix(a: i64, b: i64, c: i64, d: i64, e: i64, f: i64) -> i64 {
    let aligned = 0u128;
    let misalignment = std::hint::black_box(&raw const aligned).addr() % 16;
    clobber_registers();
    [a, b, c, d, e, f].iter().fold(misalignment as i64, |mix, &it| mix.wrapping_mul(31) ^ it)
}

extern "C" fn negate(number: i64) -> i64 {
    mix(0, 0, 0, 0, 0, -number)
}

#[test]
fn calls_get_their_arguments_and_keep_live_values() {
    for encoding in ENCODINGS {
        for convention in [Convention::C, Convention::Cold] {
            let (rig, callee) =
                (Rig::encoded(EAGER, encoding), Callee::pure(Type::Int).by(convention));
            let routine = |address, params| Routine::new("routine", address, params, callee);
            let entry = rig.compile(|b| {
                let pressure = Pressure::start(b);
                let (ints, context, large) =
                    (&pressure.ints, b.op(Op::Context, &[]), b.int(1 << 40));
                let one = b.call_routine(&routine(negate as _, &[Operand::Int]), &[ints[3]]);
                let args = [ints[23], one, large, ints[0], context, ints[0]];
                let six = b.call_routine(&routine(mix as _, &[Operand::Int; 6]), &args);
                b.store(context, word(0), six);
                let mismatch = pressure.mismatch(b);
                b.ret(mismatch);
            });
            let mut memory = [0];
            assert_eq!(rig.run(entry, &mut memory), 0, "{convention}");
            let context = memory.as_ptr() as i64;
            let wanted = mix(int_at(23), -int_at(3), 1 << 40, int_at(0), context, int_at(0));
            assert_eq!(memory[0] as i64, wanted, "{convention}");
        }
    }
}

#[test]
fn a_c_function_takes_floats_among_integers() {
    extern "C" fn scale(x: f64, by: i64, y: f64) -> f64 {
        clobber_registers();
        x * by as f64 - y
    }
    let (params, callee) =
        (&[Operand::Float, Operand::Int, Operand::Float], Callee::pure(Type::Float));
    let (rig, routine) = (Rig::new(EAGER), Routine::new("scale", scale as _, params, callee));
    let entry = rig.compile(|b| {
        let pressure = Pressure::start(b);
        let args = [pressure.floats[5], pressure.ints[1], pressure.floats[20]];
        let result = b.call_routine(&routine, &args);
        let (bits, mismatch) = (b.op(Op::BitsOf, &[result]), pressure.mismatch(b));
        let result = b.op(Op::Ixor, &[bits, mismatch]);
        b.ret(result);
    });
    assert_eq!(rig.run(entry, &mut []), scale(float_at(5), int_at(1), float_at(20)).to_bits());
}

#[test]
fn compiled_code_calls_and_tail_calls_compiled_code() {
    let [inner, middle, outer] = [(); 3].map(|()| Rig::new(EAGER));
    let leaf = inner.compile(|b| {
        let mismatch = Pressure::start(b).mismatch(b);
        let argument = b.argument();
        let result = b.op(Op::Iadd, &[mismatch, argument]);
        b.ret(result);
    });
    let forwarder = middle.compile(|b| {
        let argument = b.argument();
        let (target, argument) = (b.int(leaf.address() as i64), b.op_int(Op::Iadd, argument, 1));
        b.tail_call(target, argument);
    });
    let entry = outer.compile(|b| {
        let pressure = Pressure::start(b);
        let (target, argument) = (b.int(forwarder.address() as i64), b.int(41));
        let callee = Callee::pure(Type::Int).by(Convention::Compiled);
        let (result, mismatch) =
            (b.call(callee, target, &[Operand::Int], &[argument]), pressure.mismatch(b));
        let result = b.op(Op::Ixor, &[result, mismatch]);
        b.ret(result);
    });
    assert_eq!(outer.run(entry, &mut []), 42);
}
