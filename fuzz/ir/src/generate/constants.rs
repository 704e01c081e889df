//! Numbers, most of them at an edge: of a fold rule, of an immediate's size, or of a float's range.

use fastrand::Rng;

pub(super) fn int(rng: &mut Rng) -> i64 {
    let power = match rng.u8(..10) {
        0..3 => return rng.i64(-2..=3),
        3..5 => return rng.i64(-70..=70),
        5 => return rng.i64(..) >> rng.u32(..64),
        6 => return rng.i64(..),
        7 => rng.u32(..64),
        _ => [7, 8, 15, 16, 31, 32, 47, 48, 53, 63][rng.usize(..10)],
    };
    let near = (1i64 << power).wrapping_add(rng.i64(-1..=1));
    if rng.u8(..3) == 0 { near.wrapping_neg() } else { near }
}

pub(super) fn float(rng: &mut Rng) -> f64 {
    const EDGES: [f64; 9] = [
        0.0,
        1.0,
        0.5,
        f64::INFINITY,
        f64::NAN,
        f64::from_bits(0x7FF0_0000_0000_0001),
        f64::MAX,
        f64::MIN_POSITIVE,
        f64::from_bits(1),
    ];
    let magnitude = match rng.u8(..8) {
        0..3 => EDGES[rng.usize(..EDGES.len())],
        3..6 => f64::from(rng.u8(..40)) / 4.0,
        6 => int(rng) as f64,
        _ => f64::from_bits(rng.u64(..)),
    };
    if rng.bool() { -magnitude } else { magnitude }
}
