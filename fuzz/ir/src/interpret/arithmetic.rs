//! The ops that depend on numbers alone. Nothing here is shared with the compiler's folding.

use super::Datum::{self, Bool, Float, Int};
use super::Undefined;
use jitd_compiler::ir::Op;

const SIGN: u64 = 1 << 63;
const QUIET: u64 = 1 << 51;
/// What x86 makes of an invalid operation.
const DEFAULT_NAN: u64 = 0xFFF8 << 48;

pub(super) fn evaluate(op: Op, operands: &[Datum]) -> Result<Datum, Undefined> {
    Ok(match (op, operands) {
        (Op::Not, &[Bool(a)]) => Bool(!a),
        (Op::Or, &[Bool(a), Bool(b)]) => Bool(a | b),
        (Op::Select, &[Bool(condition), yes, no]) => [no, yes][usize::from(condition)],
        (Op::IntToFloat, &[Int(a)]) => Float((a as i64 as f64).to_bits()),
        (Op::FromBits, &[Int(a)]) => Float(a),
        (Op::FromSingleBits, &[Int(a)]) => Float(widened(a as u32)),
        (_, &[Int(a), Int(b)]) => integers(op, a, b)?,
        (_, &[Float(a)]) => float(op, a)?,
        (_, &[Float(a), Float(b)]) => floats(op, a, b)?,
        _ => return Err(Undefined::Op(op)),
    })
}

/// Computes exactly in 128 bits, and keeps the low 64.
fn integers(op: Op, a: u64, b: u64) -> Result<Datum, Undefined> {
    let (signed_a, signed_b) = (i128::from(a as i64), i128::from(b as i64));
    let exact = match op {
        Op::Sdiv | Op::Srem | Op::Udiv if b == 0 => return Err(Undefined::ZeroDivisor),
        Op::Sdiv | Op::Srem if (a, signed_b) == (SIGN, -1) => return Err(Undefined::Overflow),
        Op::Iadd => signed_a + signed_b,
        Op::Isub => signed_a - signed_b,
        Op::Imul => signed_a * signed_b,
        Op::SmulHigh => (signed_a * signed_b) >> 64,
        Op::UmulHigh => ((u128::from(a) * u128::from(b)) >> 64) as i128,
        Op::Iand => signed_a & signed_b,
        Op::Ior => signed_a | signed_b,
        Op::Ixor => signed_a ^ signed_b,
        Op::Shl => signed_a << (b % 64),
        Op::Shr => i128::from(a) >> (b % 64),
        Op::Sar => signed_a >> (b % 64),
        Op::Sdiv => signed_a / signed_b,
        Op::Srem => signed_a % signed_b,
        Op::Udiv => (a / b).into(),
        Op::Ieq => return Ok(Bool(a == b)),
        Op::Ilt => return Ok(Bool(signed_a < signed_b)),
        Op::Ile => return Ok(Bool(signed_a <= signed_b)),
        Op::Ult => return Ok(Bool(a < b)),
        _ => return Err(Undefined::Op(op)),
    };
    Ok(Int(exact as u64))
}

/// A guest can see the bits of a NaN, and Rust leaves them open. On x86 the first NaN among the
/// operands goes through, made quiet.
fn with_x86_nan(result: f64, operands: &[u64]) -> Datum {
    Float(match operands.iter().find(|&&bits| f64::from_bits(bits).is_nan()) {
        Some(nan) => nan | QUIET,
        None if result.is_nan() => DEFAULT_NAN,
        None => result.to_bits(),
    })
}

/// A NaN keeps its sign and the top of its fraction, and is made quiet.
fn narrowed(bits: u64) -> u32 {
    match f64::from_bits(bits) {
        nan if nan.is_nan() => ((bits & SIGN) >> 32 | 0x7FC0_0000 | (bits << 12 >> 41)) as u32,
        number => (number as f32).to_bits(),
    }
}

fn widened(bits: u32) -> u64 {
    match f32::from_bits(bits) {
        nan if nan.is_nan() => {
            u64::from(bits >> 31) << 63 | 0x7FF8 << 48 | u64::from(bits << 9) << 20
        }
        number => f64::from(number).to_bits(),
    }
}

fn float(op: Op, bits: u64) -> Result<Datum, Undefined> {
    let a = f64::from_bits(bits);
    Ok(match op {
        Op::Fneg => Float(bits ^ SIGN),
        Op::Fabs => Float(bits & !SIGN),
        Op::Fsqrt => with_x86_nan(a.sqrt(), &[bits]),
        Op::Ffloor => with_x86_nan(a.floor(), &[bits]),
        Op::Fceil => with_x86_nan(a.ceil(), &[bits]),
        Op::FloatToInt => Int(if a.abs() < SIGN as f64 { a as i64 as u64 } else { SIGN }),
        Op::BitsOf => Int(bits),
        Op::SingleBitsOf => Int(narrowed(bits).into()),
        _ => return Err(Undefined::Op(op)),
    })
}

fn floats(op: Op, left: u64, right: u64) -> Result<Datum, Undefined> {
    let (a, b) = (f64::from_bits(left), f64::from_bits(right));
    let result = match op {
        Op::Fadd => a + b,
        Op::Fsub => a - b,
        Op::Fmul => a * b,
        Op::Fdiv => a / b,
        Op::Feq => return Ok(Bool(a == b)),
        Op::Flt => return Ok(Bool(a < b)),
        Op::Fle => return Ok(Bool(a <= b)),
        _ => return Err(Undefined::Op(op)),
    };
    Ok(with_x86_nan(result, &[left, right]))
}
