//! Broken units, each beside the nearest unit that is sound.

use crate::samples::unit;
use jitd_compiler::verify;

/// Fills the `?` in the entry block's text both ways.
#[track_caller]
fn check(template: &str, sound: &str, broken: &str, problem: &str) {
    let filled = |hole| verify(&unit(&format!("b0(v0: int):\n{}", template.replace('?', hole))));
    assert_eq!(filled(sound), Ok(()));
    let error = filled(broken).expect_err(broken).to_string();
    assert!(error.contains(problem), "{error}");
}

#[test]
fn operands_and_results_have_the_types_in_the_op_table() {
    let template = "v1: float = fconst[1.0]\n ?\n return v0";
    let sound = "v2: int = iadd v0, v0";
    check(
        template,
        sound,
        "v2: int = iadd v0, v1",
        "`iadd` at pc 0 of main, takes [Int, Int], not [Int, Float]",
    );
    check(
        template,
        sound,
        "v2: int = iadd v0",
        "`iadd` at pc 0 of main, takes [Int, Int], not [Int]",
    );
    check(
        template,
        sound,
        "v2: float = iadd v0, v0",
        "`iadd` at pc 0 of main, yields Int, not Float",
    );
    check(
        template,
        "store[heap u64 0] v0, v1",
        "store[heap u32 0] v0, v1",
        "`store` at pc 0 of main, cannot",
    );
    check(
        template,
        "v2: {int} = box[int] v0",
        "v2: {float} = box[float] v0",
        "`box` at pc 0 of main, cannot",
    );
}

#[test]
fn a_value_is_unboxed_only_once_its_kind_is_known() {
    let template = "v1: ? = load[heap u64 0] v0\n v2: int = unbox v1\n return v2";
    check(template, "{int}", "{int float}", "`unbox` at pc 0 of main, cannot");
}

#[test]
fn a_definition_dominates_its_uses() {
    let template = "v1: bool = ieq v0, v0
          branch[b1 b2] v1
        b1:
          v2: int = imul v0, v0
          return v2
        b2:
          return ?";
    check(template, "v0", "v2", "does not dominate");
}

#[test]
fn a_block_ends_with_its_one_terminator() {
    check("?", "return v0", "v1: int = imul v0, v0", "must end with its one terminator");
    check("?", "return v0", "return v0\n return v0", "must end with its one terminator");
    check("jump[?]\n b1:\n return v0", "b1", "b2", "not laid out");
}

#[test]
fn arguments_fit_their_parameters() {
    let template = "v1: {*} = load[heap u64 0] v0\n jump[b1] v1\n b1(?):\n return v0";
    check(template, "v2: {*}", "v2: {int}", "do not fit");
    check(template, "v2: {*}", "v2: {*}, v3: int", "do not fit");
}

#[test]
fn a_branch_target_has_no_other_predecessor() {
    let template = "v1: bool = ieq v0, v0\n branch[b1 b2] v1\n b1:\n ?\n b2:\n return v0";
    check(template, "return v0", "jump[b2]", "is a branch target");
}

#[test]
fn no_visible_effect_lies_between_a_state_and_its_guard() {
    let state = "v1: state = state[f0:0 base 0 note 0 slots()]\n v2: bool = ieq v0, v0";
    let straight = "?\n guard[range] v1, v2\n return v0";
    let on_one_arm = "branch[b1 b2] v2
        b1:
          jump[b3]
        b2:
          ?
          jump[b3]
        b3:
          exit[range] v1";
    let later_in_a_loop = "jump[b1]\n b1:\n guard[range] v1, v2\n ?\n jump[b1]";
    for shape in [straight, on_one_arm, later_in_a_loop] {
        let (template, problem) = (format!("{state}\n{shape}"), "a visible effect lies between");
        check(&template, "store[frame u64 0] v0, v0", "store[heap u64 0] v0, v0", problem);
        let call = |effect| format!("call[c reads(*) writes(*) may({effect})] v0");
        check(&template, &call("collect"), &call("run_guest"), problem);
    }
}

#[test]
fn a_parameter_or_payload_is_a_value() {
    let state = "v1: state = state[f0:0 base 0 note 0 slots()]";
    let template = format!("{state}\n jump[b1] ?):\n return v0");
    check(&template, "v0\n b1(v2: int", "v1\n b1(v2: state", "a parameter that is no value");
    let never = "v1: {} = load[heap u64 0] v0\n v2: ? = unbox v1\n return v0";
    check(never, "float", "{*}", "`unbox` at pc 0 of main, cannot");
    check(
        "v1: bool = bconst[?]\n v2: bool = not v1\n return v0",
        "1",
        "2",
        "`bconst` at pc 0 of main, cannot",
    );
}

#[test]
fn an_offset_leaves_room_for_the_tag() {
    let template = "v1: {*} = load[heap u64 ?] v0\n return v0";
    check(template, "2147483639", "2147483640", "`load` at pc 0 of main, cannot");
}

#[test]
fn a_call_has_no_more_arguments_than_registers() {
    let template = "v1: {*} = load[heap u64 0] v0\n v2: float = from_bits v0\n ?\n return v0";
    let call =
        |convention, args: &str| format!("call[{convention} reads() writes() may()] v0, {args}");
    check(
        template,
        &call("c", "v1, v1, v1"),
        &call("c", "v1, v1, v1, v0"),
        "`call` at pc 0 of main, cannot",
    );
    check(
        template,
        &call("c", &"v2 ".repeat(8)),
        &call("c", &"v2 ".repeat(9)),
        "`call` at pc 0 of main, cannot",
    );
    check(template, &call("c", "v2"), &call("cold", "v2"), "`call` at pc 0 of main, cannot");
}

#[test]
fn kinds_can_be_told_apart_in_their_encoding() {
    let cases = [
        ("pair\nkind a ? int", "255", "256", "tag 0x100, and needs one from 0x0 to 0xff"),
        ("pair\nkind a 1 int\nkind b ? unit", "2", "1", "repeats tag 0x1 of kind a"),
        ("nan_boxed\nkind a ? int", "65529", "65528", "needs one from 0xfff9 to 0xffff"),
        ("nan_boxed\nkind a ? float", "65528", "65529", "needs one from 0x0 to 0xfff8"),
        ("nan_boxed\nkind a 0 float\nkind b ?", "65529 int", "1 float", "a second float"),
        ("low_bits 2\nkind a ? int", "3", "4", "needs one from 0x0 to 0x3"),
        ("low_bits 2\nkind a 1 ?", "pointer", "float", "no low bits"),
        ("nan_masked ?", "0xffffffff", "0xfffffffe", "the lowest 32 to 51 bits"),
        (
            "nan_masked 0xffffffff\nkind a ?00000001 unit",
            "0x7ff80001",
            "0xfff80000",
            "a float can be",
        ),
        ("nan_masked 0xffffffff\nkind a 0xffff000000000001 ?", "unit", "int", "clear the bits"),
        (
            "nan_masked 0xffffffff\nkind a 0xffff000000000001 unit\nkind b 0xffff000000000000 ?",
            "unit",
            "pointer",
            "repeats tag 0xffff000000000000 of kind a",
        ),
    ];
    for (template, sound, broken, problem) in cases {
        let text =
            |hole| format!("encoding {}\nb0(v0: int):\nreturn v0", template.replace('?', hole));
        assert_eq!(verify(&text(sound).parse().unwrap()), Ok(()));
        let error = verify(&text(broken).parse().unwrap()).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn exit_tables_have_a_limit() {
    let chain = |depth: usize, guards: usize| {
        let state = "state = state[f0:0 base 0 note 0 slots()]";
        let inner: String = (1..depth).map(|it| format!("v{}: {state} v{it}\n", it + 1)).collect();
        let guards = format!("patchpoint[invalidated] v{depth}\n").repeat(guards);
        format!("v1: {state}\n{inner}{guards}")
    };
    check("?return v0", &chain(30_000, 1), &chain(30_001, 1), "more than 30000 frames and slots");
    check("?return v0", &chain(10_000, 5_000), &chain(10_000, 5_001), "in all");
}
