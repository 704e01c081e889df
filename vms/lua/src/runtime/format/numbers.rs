//! Writes numbers as `printf` does, in a fraction of its time. Each function gives none if the text does not fit,
//! or if the case is one for `printf` itself.

use arrayvec::{ArrayString, ArrayVec};
use std::io::Write;

/// The digits that `tostring` gives a float.
pub const FLOAT_DIGITS: usize = 14;

/// The longest number is that of `%.20f` of one under 1e15.
pub type Numeral = ArrayVec<u8, 40>;

/// Whether the locale writes a point as `.`.
fn has_usual_point() -> bool {
    // SAFETY: the result is a string, which lasts until the locale is changed.
    unsafe { *libc::nl_langinfo(libc::RADIXCHAR) == b'.' as libc::c_char }
}

/// `%d`
#[inline]
pub fn decimal(out: &mut Numeral, number: i64) -> Option<()> {
    out.try_extend_from_slice(itoa::Buffer::new().format(number).as_bytes()).ok()
}

/// `%.{decimals}f`
pub fn fixed(out: &mut Numeral, number: f64, decimals: usize) -> Option<()> {
    if !number.is_finite() || !has_usual_point() {
        return None;
    }
    write!(out, "{number:.decimals$}").ok()
}

/// `%.{digits}g`
pub fn general(out: &mut Numeral, number: f64, digits: usize) -> Option<()> {
    if !number.is_finite() || !has_usual_point() {
        return None;
    }
    let digits = digits.max(1);
    let integer = number as i64;
    // 2^63 saturates to the largest integer, which rounds back to it.
    let is_whole = integer != 0 && integer != i64::MAX && integer as f64 == number;
    if is_whole && integer.unsigned_abs().ilog10() < digits as u32 {
        return decimal(out, integer);
    }
    let mut scientific = ArrayString::<40>::new();
    std::fmt::write(&mut scientific, format_args!("{:.*e}", digits - 1, number.abs())).ok()?;
    let (mantissa, exponent) = scientific.split_once('e')?;
    let (mantissa, exponent) = (mantissa.as_bytes(), exponent.parse::<i32>().ok()?);
    let mut significant = Numeral::new();
    significant.extend(mantissa.iter().copied().filter(u8::is_ascii_digit));
    let length = significant.iter().rposition(|&digit| digit != b'0').map_or(1, |last| last + 1);

    let is_scientific = exponent < -4 || exponent >= digits as i32;
    let before_point = if is_scientific { 1 } else { (exponent + 1).max(0) as usize };
    let (whole, fraction) = significant[..length.max(before_point)].split_at(before_point);
    let sign: &[u8] = if number.is_sign_negative() { b"-" } else { b"" };
    let point: &[u8] = match (whole, fraction) {
        (_, []) => b"",
        ([], _) => &b"0.000"[..(1 - exponent) as usize],
        _ => b".",
    };
    for part in [sign, whole, point, fraction] {
        out.try_extend_from_slice(part).ok()?;
    }
    if is_scientific { write!(out, "e{exponent:+03}").ok() } else { Some(()) }
}

/// A float as `tostring` gives it, which never looks like an integer.
pub fn float(out: &mut Numeral, number: f64) -> Option<()> {
    general(out, number, FLOAT_DIGITS)?;
    if out.iter().all(|&byte| byte == b'-' || byte.is_ascii_digit()) {
        out.try_extend_from_slice(b".0").ok()?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::CStr;

    fn printf(format: &CStr, precision: usize, number: f64) -> Vec<u8> {
        let mut text = vec![0u8; 500];
        // SAFETY: the arguments are those of the format, and the buffer has the stated size.
        let length = unsafe {
            let (place, size) = (text.as_mut_ptr().cast(), text.len());
            libc::snprintf(place, size, format.as_ptr(), precision as i32, number)
        };
        text.truncate(length as usize);
        text
    }

    /// Any bits, short decimals, and the halves that lie exactly between two results.
    fn samples() -> impl Iterator<Item = f64> {
        let states = std::iter::successors(Some(1u64), |state| {
            Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407))
        });
        let random = states.take(3000).flat_map(|bits| {
            let (small, scale) = ((bits >> 44) as f64, (bits >> 32) as i32 & 31);
            [f64::from_bits(bits), small * 10f64.powi(scale - 16), -small / 2f64.powi(scale)]
        });
        let edges =
            [0.0, -0.0, 0.5, 2.5, 9.5, 1e14, 1e14 - 0.5, 1e15, 1e-4, 1e-5, 0.99999999999999995];
        random
            .chain(edges)
            .chain([f64::MAX, 5e-324, 2f64.powi(63), -(2f64.powi(63))])
            .filter(|it| it.is_finite())
    }

    #[test]
    fn floats_are_written_as_printf_writes_them() {
        for number in samples() {
            for precision in [0, 1, 2, 6, 14, 17, 20] {
                let mut text = Numeral::new();
                general(&mut text, number, precision).unwrap();
                assert_eq!(
                    *text,
                    *printf(c"%.*g", precision, number),
                    "%.{precision}g of {number:e}"
                );
                let (mut text, expected) = (Numeral::new(), printf(c"%.*f", precision, number));
                match fixed(&mut text, number, precision) {
                    Some(()) => assert_eq!(*text, *expected, "%.{precision}f of {number:e}"),
                    None => assert!(expected.len() > text.capacity()),
                }
            }
        }
    }
}
