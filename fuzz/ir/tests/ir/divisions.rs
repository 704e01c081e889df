//! A multiplier that is slightly off goes wrong only beside a multiple, far from zero.

use jitd_fuzz_ir::{Case, Coverage, check};

#[test]
fn a_constant_divides_as_the_hardware_would_at_each_edge() {
    let near_powers =
        (5..64).step_by(2).flat_map(|log| [-1, 0, 1].map(|it| (1i64 << log).wrapping_add(it)));
    let magnitudes = (2..26).chain([641, 1_000_000_007]).chain(near_powers);
    for divisor in magnitudes.flat_map(|it| [it, it.wrapping_neg()]) {
        let mut text = format!(
            "class heap mutable
            b0(v0: int):
              v1: int = context
              v2: int = iconst[{divisor}]
              v3: int = sdiv v0, v2
              store[heap u64 0] v1, v3
              v4: int = srem v0, v2
              store[heap u64 8] v1, v4
              v5: int = udiv v0, v2
              return v5"
        );
        let last_unsigned = u64::MAX / divisor as u64 * divisor as u64;
        let multiples = [i64::MIN, i64::MAX].map(|end| end / divisor * divisor);
        for edge in multiples.into_iter().chain([last_unsigned as i64, 0, divisor, i64::MIN]) {
            text.extend([-1, 0, 1].map(|it| format!("\n; run: {}", edge.wrapping_add(it))));
        }
        let case: Case = text.parse().unwrap();
        check(&case, &mut Coverage::default()).unwrap_or_else(|it| panic!("by {divisor}: {it}"));
    }
}
