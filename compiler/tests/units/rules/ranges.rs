//! The rules that follow the ranges of integers.

use super::twins;
use insta::assert_snapshot;

/// A constant is printed only if it is used, and is named for its number.
fn ranged(nodes: &str, rules: &[(&str, &str)]) -> String {
    let start = "b0(v0: int):
        v10: int = iconst[0]
        v11: int = iconst[1]
        v12: int = iconst[2]
        v19: int = iconst[-1]
        v63: int = iconst[63]
        v255: int = iconst[255]
        v1: state = state[f0:0 base 0 note 0 slots()]";
    twins("infer_ranges", &format!("{start}\n{nodes}"), rules)
}

#[test]
fn an_operation_bounds_its_result() {
    let nodes = "v2: int = ?\n v3: bool = ile v10, v2\n guard[range] v1, v3\n return v0";
    let rules = [
        ("load[heap u32 0] v0", "load[heap u64 0] v0"),
        ("iand v0, v63", "ior v0, v63"),
        ("shr v0, v11", "sar v0, v11"),
    ];
    assert_snapshot!(ranged(nodes, &rules));
}

#[test]
fn a_test_decides_those_that_it_implies() {
    let nodes = "v2: bool = ?
        guard[range] v1, v2
        v3: int = iadd v0, v11
        v4: bool = ult v3, v12
        guard[range] v1, v4
        return v0";
    let rules = [("ilt v10, v0", "ile v10, v0"), ("ult v0, v11", "ilt v0, v11")];
    assert_snapshot!(ranged(nodes, &rules));
}

#[test]
fn a_mask_or_a_sign_correction_goes_where_it_does_nothing() {
    let masked = "v2: int = load[heap ? 0] v0\n v3: int = iand v2, v255\n return v3";
    let floored = "v2: int = load[heap ? 0] v0
        v3: int = sdiv v2, v63
        v4: int = imul v3, v63
        v5: int = isub v2, v4
        v6: int = sar v5, v63
        return v6";
    assert_snapshot!(ranged(masked, &[("u8", "u16")]) + &ranged(floored, &[("u32", "u64")]));
}

#[test]
fn an_index_stays_positive_if_a_limit_or_a_countdown_keeps_it_from_wrapping() {
    let nodes = "v2: int = load[heap u32 0] v0
          jump[b1] v11, v2
        b1(v3: int, v4: int):
          v5: bool = ilt v10, v3
          guard[range] v1, v5
          v6: bool = ?
          branch[b2 b3] v6
        b2:
          return v0
        b3:
          v7: int = iadd v3, v11
          v8: int = iadd v4, v19
          jump[b1] v7, v8";
    assert_snapshot!(ranged(nodes, &[("ile v0, v3", "ilt v0, v3"), ("ieq v4, v10", "ieq v4, v0")]));
}
