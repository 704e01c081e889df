//! Each machine op against Rust's arithmetic, at the edges, with each form of operand.

use crate::pressure::Pressure;
use crate::rig::*;
use jitd_agent::Request;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::*;

/// Around each size of immediate and each shift count that matters.
#[rustfmt::skip]
pub const INTS: [i64; 22] = [
    0, 1, -1, 2, 3, 8, 63, 64, 65, 127, 128, -128, -129, 255, 0x7FFF_FFFF, 0x8000_0000, -0x8000_0000,
    -0x8000_0001, 0xFFFF_FFFF, (1 << 53) + 1, i64::MAX, i64::MIN,
];
#[rustfmt::skip]
const FLOATS: [f64; 15] = [
    0.0, -0.0, 1.0, -1.0, 0.5, -0.5, -2.5, 5e-324, f64::MAX, 9223372036854775808.0,
    -9223372036854775808.0, 4503599627370497.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN,
];

/// The bits of the result; none where the host has to rule the operands out.
fn expected(op: Op, left: u64, right: u64) -> Option<u64> {
    let (a, b, x, y) = (left as i64, right as i64, f64::from_bits(left), f64::from_bits(right));
    Some(match op {
        Op::Iadd => left.wrapping_add(right),
        Op::Isub => left.wrapping_sub(right),
        Op::Imul => left.wrapping_mul(right),
        Op::Iand => left & right,
        Op::Ior => left | right,
        Op::Ixor => left ^ right,
        Op::Shl => left << (right % 64),
        Op::Shr => left >> (right % 64),
        Op::Sar => (a >> (right % 64)) as u64,
        Op::Sdiv => a.checked_div(b)? as u64,
        Op::Srem => a.checked_rem(b)? as u64,
        Op::Udiv => left.checked_div(right)?,
        Op::Ieq => (a == b).into(),
        Op::Ilt => (a < b).into(),
        Op::Ile => (a <= b).into(),
        Op::Ult => (left < right).into(),
        Op::Fadd => (x + y).to_bits(),
        Op::Fsub => (x - y).to_bits(),
        Op::Fmul => (x * y).to_bits(),
        Op::Fdiv => (x / y).to_bits(),
        Op::Fneg => (-x).to_bits(),
        Op::Fabs => x.abs().to_bits(),
        Op::Fsqrt => x.sqrt().to_bits(),
        Op::Ffloor => x.floor().to_bits(),
        Op::Fceil => x.ceil().to_bits(),
        Op::Feq => (x == y).into(),
        Op::Flt => (x < y).into(),
        Op::Fle => (x <= y).into(),
        Op::IntToFloat => (a as f64).to_bits(),
        Op::FloatToInt if x < -(i64::MIN as f64) => x as i64 as u64,
        Op::FloatToInt => i64::MIN as u64,
        _ => unreachable!("{op} has no model"),
    })
}

/// An input word, or a constant.
#[derive(Clone, Copy, Debug)]
enum Source {
    Input(usize),
    Constant(u64),
}

/// The ways in which a condition reaches the flags.
#[derive(Clone, Copy, Debug)]
enum Test {
    Select,
    SelectFloat,
    Branch,
    Register,
}

fn as_int(b: &mut Request, value: Value, test: Test) -> Value {
    let (one, zero) = (b.int(1), b.int(0));
    match (b.graph()[value].ty, test) {
        (Type::Int, _) => value,
        (Type::Float, _) => b.op(Op::BitsOf, &[value]),
        (_, Test::Select) => b.select(value, one, zero),
        (_, Test::SelectFloat) => {
            let (opposite, no, yes) = (b.not(value), b.float(0.0), b.float(1.0));
            let chosen = b.select(opposite, no, yes);
            b.op(Op::FloatToInt, &[chosen])
        }
        (_, Test::Branch) => {
            let (no, done) = (b.label(), b.label());
            b.require(value, Otherwise::Goto(no));
            b.goto(done, &[one]);
            b.bind(no);
            b.join(done, zero)
        }
        (_, Test::Register) => {
            let argument = b.argument();
            let never = b.op_int(Op::Ieq, argument, 0);
            let either = b.op(Op::Or, &[value, never]);
            b.select(either, one, zero)
        }
    }
}

/// Compiles one unit that applies `op` to each pair of sources, and runs it on each pair of inputs.
fn check(op: Op, cases: &[[Source; 2]], inputs: &[[u64; 2]], test: Test, crowded: bool) {
    let rig = Rig::new(EAGER);
    let entry = rig.compile(|b| {
        let (memory, pressure) = (b.argument(), crowded.then(|| Pressure::start(b)));
        for (index, sources) in cases.iter().enumerate() {
            let operands = sources.map(|source| {
                let bits = match source {
                    Source::Input(index) => b.load(memory, word(index)),
                    Source::Constant(bits) => b.int(bits as i64),
                };
                if op.operands()[0] == Operand::Float { b.op(Op::FromBits, &[bits]) } else { bits }
            });
            let result = b.op(op, &operands[..op.operands().len()]);
            let result = as_int(b, result, test);
            b.store(memory, word(2 + index), result);
        }
        let result = pressure.map_or(b.int(0), |pressure| pressure.mismatch(b));
        b.ret(result);
    });
    for input in inputs {
        let bits = |source| match source {
            Source::Input(index) => input[index],
            Source::Constant(bits) => bits,
        };
        let wanted = cases.iter().map(|&[left, right]| expected(op, bits(left), bits(right)));
        let Some(wanted) = wanted.collect::<Option<Vec<u64>>>() else { continue };
        let mut memory = [&input[..], &vec![0; cases.len()]].concat();
        assert_eq!(rig.run(entry, &mut memory), 0, "{op} destroyed a live value");
        for ((&got, wanted), case) in memory[2..].iter().zip(wanted).zip(cases) {
            let is_nan = |bits| op.result() == Operand::Float && f64::from_bits(bits).is_nan();
            assert!(
                got == wanted || is_nan(got) && is_nan(wanted),
                "{op} {case:x?} on {input:x?} by {test:?}: {got:#x}, not {wanted:#x}"
            );
        }
    }
}

fn check_all(ops: &[Op], edges: &[u64], tests: &[Test]) {
    use Source::*;
    let pairs: Vec<_> = edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])).collect();
    let singles: Vec<_> = edges.iter().map(|&a| [a, a]).collect();
    for (&op, &test) in ops.iter().flat_map(|op| tests.iter().map(move |test| (op, test))) {
        let defined = |&&[a, b]: &&[u64; 2]| expected(op, a, b).is_some();
        let folded: Vec<_> = pairs.iter().filter(defined).map(|pair| pair.map(Constant)).collect();
        check(op, &folded, &[[0, 0]], test, false);
        let right = edges.iter().filter(|&&b| expected(op, 1, b).is_some());
        let right: Vec<_> = right.map(|&b| [Input(0), Constant(b)]).collect();
        let left: Vec<_> = edges.iter().map(|&a| [Constant(a), Input(1)]).collect();
        for crowded in [false, true] {
            check(op, &[[Input(0), Input(1)]], &pairs, test, crowded);
            check(op, &[[Input(0), Input(0)]], &singles, test, crowded);
            check(op, &right, &singles, test, crowded);
            check(op, &left, &singles, test, crowded);
        }
    }
}

const EVERY_TEST: [Test; 4] = [Test::Select, Test::SelectFloat, Test::Branch, Test::Register];

#[test]
fn integer_arithmetic_matches_rust() {
    use Op::*;
    let ops = [Iadd, Isub, Imul, Iand, Ior, Ixor, Shl, Shr, Sar, Sdiv, Srem, Udiv, IntToFloat];
    check_all(&ops, &INTS.map(|number| number as u64), &[Test::Select]);
}

#[test]
fn integer_comparisons_match_rust() {
    check_all(
        &[Op::Ieq, Op::Ilt, Op::Ile, Op::Ult],
        &INTS.map(|number| number as u64),
        &EVERY_TEST,
    );
}

#[test]
fn float_arithmetic_matches_rust() {
    use Op::*;
    let ops = [Fadd, Fsub, Fmul, Fdiv, Fneg, Fabs, Fsqrt, Ffloor, Fceil, FloatToInt];
    check_all(&ops, &FLOATS.map(f64::to_bits), &[Test::Select]);
}

#[test]
fn float_comparisons_match_rust() {
    check_all(&[Op::Feq, Op::Flt, Op::Fle], &FLOATS.map(f64::to_bits), &EVERY_TEST);
}
