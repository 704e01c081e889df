//! The rules that look at one node and its operands.

use super::twins;
use insta::assert_snapshot;

/// The hole defines `v99`. A constant is printed only if it is used, and is named for its number.
fn folded(start: &str, end: &str, rules: &[(&str, &str)]) -> String {
    let constants = "v10: int = iconst[0]
        v11: int = iconst[1]
        v13: int = iconst[3]
        v18: int = iconst[8]
        v19: int = iconst[-1]
        v20: float = fconst[0.0]
        v22: float = fconst[2.0]
        v30: bool = bconst[0]
        v31: bool = bconst[1]";
    twins("simplify", &format!("b0(v0: int):\n{constants}\n{start}?\n{end}"), rules)
}

const STORE: &str = "store[heap u64 0] v0, v99\n return v0";
const PASS_ON: &str = "jump[b1] v99\n b1(v100: bool):\n return v0";

#[test]
fn integer_constants_are_evaluated() {
    let rules = [
        ("iadd v18, v13", "iadd v0, v13"),
        ("shr v19, v18", "shr v19, v0"),
        ("sdiv v18, v13", "sdiv v18, v10"),
        ("srem v18, v13", "srem v18, v10"),
        ("udiv v19, v18", "udiv v19, v10"),
    ];
    assert_snapshot!(folded("v99: int = ", "return v99", &rules));
}

#[test]
fn neutral_and_absorbing_operands_vanish() {
    let rules = [
        ("iadd v0, v10", "iadd v0, v11"),
        ("isub v0, v10", "isub v10, v0"),
        ("sar v0, v10", "sar v0, v11"),
        ("sdiv v0, v11", "sdiv v11, v0"),
        ("udiv v0, v11", "srem v0, v11"),
        ("iand v0, v19", "ixor v0, v19"),
        ("imul v0, v10", "imul v0, v13"),
        ("iand v0, v10", "iand v0, v11"),
        ("pin v13", "pin v0"),
    ];
    assert_snapshot!(folded("v99: int = ", "return v99", &rules));
}

#[test]
fn integer_ops_take_their_usual_form() {
    let rules = [
        ("v99: int = ixor v13, v0", "v99: int = shl v13, v0"),
        ("v99: int = isub v0, v13", "v99: int = isub v13, v0"),
        ("v99: int = imul v0, v18", "v99: int = sdiv v0, v18"),
        (
            "v1: int = iadd v0, v13\n v99: int = iadd v1, v18",
            "v1: int = ixor v0, v13\n v99: int = iadd v1, v18",
        ),
    ];
    assert_snapshot!(folded("", "return v99", &rules));
}

#[test]
fn comparisons_are_decided() {
    let rules = [
        ("ile v0, v0", "fle v1, v1"),
        ("ieq v0, v0", "feq v1, v1"),
        ("ult v0, v0", "ult v0, v13"),
        ("ult v19, v13", "ult v19, v0"),
        ("flt v20, v22", "flt v20, v1"),
    ];
    assert_snapshot!(folded("v1: float = from_bits v0\n v99: bool = ", PASS_ON, &rules));
}

#[test]
fn logic_is_reduced() {
    let rules = [
        ("not v31", "not v1"),
        ("not v3", "not v1"),
        ("or v1, v30", "or v1, v2"),
        ("or v1, v31", "or v1, v2"),
        ("select v31, v1, v30", "select v1, v31, v30"),
        ("select v1, v30, v30", "select v1, v30, v1"),
    ];
    let start =
        "v1: bool = ilt v0, v13\n v2: bool = ilt v13, v0\n v3: bool = not v2\n v99: bool = ";
    assert_snapshot!(folded(start, PASS_ON, &rules));
}

#[test]
fn floats_and_conversions_fold_only_when_the_bits_are_certain() {
    let rules = [
        ("v99: float = fdiv v22, v20", "v99: float = fdiv v20, v20"),
        ("v99: float = fneg v20", "v1: float = from_bits v0\n v99: float = fadd v1, v20"),
        ("v99: float = int_to_float v13", "v99: float = int_to_float v0"),
        ("v99: float = from_bits v11", "v99: float = from_bits v0"),
        (
            "v1: float = from_bits v0\n v99: int = bits_of v1",
            "v1: float = int_to_float v0\n v99: int = float_to_int v1",
        ),
        (
            "v1: float = int_to_float v0\n v2: int = bits_of v1\n v99: float = from_bits v2",
            "v1: float = from_bits v0\n v2: int = float_to_int v1\n v99: float = int_to_float v2",
        ),
    ];
    assert_snapshot!(folded("", STORE, &rules));
}

#[test]
fn known_kinds_decide_tests() {
    let start = "v1: {int float} = load[heap u64 0] v0
        v2: bool = ilt v0, v13
        v3: {nil} = box[nil]
        v4: {*} = select v2, v1, v3
        v99: bool = ";
    let rules = [
        ("is_kind[{int float}] v1", "is_kind[{int nil}] v1"),
        ("is_kind[{nil}] v1", "is_kind[{float}] v1"),
        ("is_kind[{int float}] v4", "is_kind[{int}] v4"),
    ];
    assert_snapshot!(folded(start, PASS_ON, &rules));
}

#[test]
fn boxes_and_narrowings_that_add_nothing_vanish() {
    let rules = [
        (
            "v1: {int} = box[int] v0\n v99: int = unbox v1",
            "v1: {int} = load[heap u64 0] v0\n v99: int = unbox v1",
        ),
        (
            "v1: {int} = load[heap u64 16] v0\n v99: {int} = narrow[{int}] v1",
            "v1: {*} = load[heap u64 16] v0\n v99: {int} = narrow[{int}] v1",
        ),
    ];
    assert_snapshot!(folded("", STORE, &rules));
}

#[test]
fn a_decided_guard_is_dropped_or_becomes_its_exit() {
    let start = "v1: {int float} = load[heap u64 0] v0
        v2: bool = ilt v0, v13
        v3: state = state[f0:0 base 0 note 0 slots()]\n";
    let rules = [
        ("guard[range] v3, v31", "guard[range] v3, v2"),
        ("guard[range] v3, v30", "guard[range] v3, v2"),
        ("guard_tag[type {int}] v3, v31, v0", "guard_tag[type {int}] v3, v2, v0"),
        ("v4: int = guard_value[bounds] v3, v31, v0", "v4: int = guard_value[bounds] v3, v2, v0"),
        ("v4: {} = guard_kind[type {nil}] v3, v1", "v4: {int} = guard_kind[type {int}] v3, v1"),
        ("pause[collect] v3, v30", "pause[collect] v3, v31"),
    ];
    assert_snapshot!(folded(start, "return v0", &rules));
}

#[test]
fn a_decided_branch_loses_its_other_arm() {
    let start = "v1: bool = ilt v0, v13\n branch[b1 b2] ";
    let arms = "b1:\n return v11\n b2:\n return v10";
    assert_snapshot!(folded(start, arms, &[("v31", "v1"), ("v30", "v1")]));
}

#[test]
fn operations_cancel_and_their_constants_combine() {
    let pair = |first: &str, second: &str| format!("v2: int = {first}\n v99: int = {second}");
    let rules = [
        (pair("imul v0, v0", "isub v2, v2"), pair("imul v0, v0", "iadd v2, v2")),
        (pair("imul v0, v0", "ior v2, v2"), pair("imul v0, v0", "shl v2, v2")),
        (pair("imul v0, v0", "ior v2, v19"), pair("imul v0, v0", "ior v2, v18")),
        (pair("iadd v0, v1", "isub v2, v1"), pair("iadd v0, v1", "isub v1, v2")),
        (pair("isub v0, v1", "iadd v1, v2"), pair("isub v1, v0", "iadd v1, v2")),
        (pair("isub v10, v0", "isub v10, v2"), pair("isub v10, v0", "isub v11, v2")),
        (pair("ixor v0, v1", "ixor v1, v2"), pair("ior v0, v1", "ixor v1, v2")),
        (pair("ior v0, v13", "ior v2, v18"), pair("iand v0, v13", "ior v2, v18")),
        (
            pair("umul_high v19, v18", "smul_high v2, v19"),
            pair("umul_high v0, v18", "smul_high v2, v19"),
        ),
    ];
    let rules = rules.each_ref().map(|(rule, twin)| (rule.as_str(), twin.as_str()));
    assert_snapshot!(folded("v1: int = load[heap u64 0] v0\n", "return v99", &rules));
}

#[test]
fn a_test_of_a_choice_between_constants_is_the_choice() {
    let start = "v1: bool = ilt v0, v13\n v2: int = select v1, v11, v18\n v99: bool = ";
    let rules = ["ieq v2, v11", "ieq v2, v18", "ieq v2, v13"].map(|rule| (rule, "ieq v0, v2"));
    assert_snapshot!(folded(start, PASS_ON, &rules));
}

#[test]
fn different_symbols_are_different_addresses() {
    let start = "v1: bool = ilt v0, v13\n v2: int = symbol[s0]\n v3: int = symbol[s1]
        v4: int = select v1, v2, v3\n v99: bool = ";
    let rules = [("ieq v2, v3", "ieq v0, v3"), ("ieq v4, v3", "ieq v0, v4")];
    assert_snapshot!(folded(start, PASS_ON, &rules));
}

#[test]
fn float_functions_fold_and_an_exact_reciprocal_multiplies() {
    let start =
        "v1: float = int_to_float v0\n v2: float = fneg v1\n v3: float = fconst[-2.5]\n v99: ";
    let rules = [
        ("float = fsqrt v22", "float = fsqrt v3"),
        ("float = ffloor v3", "float = ffloor v2"),
        ("float = fceil v1", "float = fceil v2"),
        ("float = fneg v2", "float = fabs v2"),
        ("int = float_to_int v3", "int = float_to_int v2"),
        ("float = fdiv v1, v22", "float = fdiv v1, v3"),
    ];
    assert_snapshot!(folded(start, STORE, &rules));
}

#[test]
fn a_constant_divisor_needs_no_division() {
    let template = "b0(v0: int):
        v10: int = iconst[0]
        v13: int = iconst[3]
        v17: int = iconst[7]
        v18: int = iconst[-8]
        v19: int = iconst[15]
        v99: int = ?
        return v99";
    let rules = [
        ("sdiv v0, v17", "sdiv v17, v0"),
        ("sdiv v0, v19", "sdiv v0, v10"),
        ("sdiv v0, v18", "sdiv v0, v0"),
        ("srem v0, v13", "srem v0, v10"),
        ("udiv v0, v13", "udiv v13, v0"),
        ("udiv v0, v17", "udiv v0, v10"),
    ];
    assert_snapshot!(twins("expand_divisions", template, &rules));
}
