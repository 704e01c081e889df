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
    check(template, sound, "v2: int = iadd v0, v1", "iadd takes [Int, Int], not [Int, Float]");
    check(template, sound, "v2: int = iadd v0", "iadd takes [Int, Int], not [Int]");
    check(template, sound, "v2: float = iadd v0, v0", "iadd yields Int, not Float");
    check(template, "store[heap u64 0] v0, v1", "store[heap u32 0] v0, v1", "store cannot");
    check(template, "v2: {int} = box[int] v0", "v2: {float} = box[float] v0", "box cannot");
}

#[test]
fn a_value_is_unboxed_only_once_its_kind_is_known() {
    let template = "v1: ? = load[heap u64 0] v0\n v2: int = unbox v1\n return v2";
    check(template, "{int}", "{int float}", "unbox cannot");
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
