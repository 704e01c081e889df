//! What the passes make of a unit, beside a twin that they must leave alone.
//!
//! Each test asserts the difference, and its snapshot shows the rest.

use crate::samples::unit;
use jitd_compiler::opt::PIPELINE;
use jitd_compiler::verify;

/// Fills the `?` in `template`, runs the pipeline through the last `final_pass`, and prints the blocks.
fn optimized(template: &str, hole: &str, final_pass: &str) -> String {
    let mut unit = unit(&template.replace('?', hole));
    verify(&unit).unwrap();
    let last = PIPELINE.iter().rposition(|pass| pass.name == final_pass).unwrap();
    for pass in &PIPELINE[..=last] {
        (pass.run)(&mut unit);
        verify(&unit).unwrap();
    }
    unit.to_string().split_once("\n\n").unwrap().1.into()
}

/// Each case is the text for the hole, and how often `counted` is left in the result.
#[track_caller]
fn report(template: &str, final_pass: &str, counted: &str, cases: &[(&str, usize)]) -> String {
    let section = |&(hole, count): &(&str, usize)| {
        let text = optimized(template, hole, final_pass);
        assert_eq!(text.matches(counted).count(), count, "`{counted}` with {hole}:\n{text}");
        format!("; with {hole}\n{text}")
    };
    cases.iter().map(section).collect::<Vec<_>>().join("\n")
}

const ALL: &str = "remove_dead_code";

/// A loop variable that starts as an integer, and is then boxed as the hole says.
const LOOP: &str = "
    b0(v0: int):
      v1: {int} = box[int] v0
      jump[b1] v1
    b1(v2: {*}):
      v3: state = state[f0:1 base 0 note 0 slots(0)] v2
      v4: {int} = guard_kind[type {int}] v3, v2
      v5: int = unbox v4
      v6: int = imul v5, v5
      v7: float = int_to_float v6
      v8: ?
      v9: bool = ilt v6, v0
      branch[b2 b3] v9
    b2:
      jump[b1] v8
    b3:
      return v6";
const STAYS_AN_INT: &str = "{int} = box[int] v6";
const BECOMES_A_FLOAT: &str = "{float} = box[float] v7";

#[test]
fn a_kind_that_holds_around_a_loop_needs_no_guard() {
    let cases = [(STAYS_AN_INT, 0), (BECOMES_A_FLOAT, 1)];
    insta::assert_snapshot!(report(LOOP, "unbox_params", "guard_kind", &cases));
}

#[test]
fn a_loop_variable_of_one_kind_travels_without_its_tag() {
    let cases = [(STAYS_AN_INT, 0), (BECOMES_A_FLOAT, 1)];
    insta::assert_snapshot!(report(LOOP, ALL, ": int, v", &cases));
}

#[test]
fn a_guard_is_dropped_only_below_one_that_is_as_strict() {
    let template = "
        b0(v0: int):
          v1: {*} = load[heap u64 0] v0
          v2: state = state[f0:0 base 0 note 0 slots()]
          v3: {*} = guard_kind[type ?] v2, v1
          v4: {int} = guard_kind[type {int}] v2, v1
          v5: int = unbox v4
          return v5";
    let cases = [("{int}", 1), ("{int float}", 2)];
    insta::assert_snapshot!(report(template, "unbox_params", "guard_kind", &cases));
}

#[test]
fn constants_fold_and_decide_branches() {
    let template = "
        b0(v0: int):
          v1: int = iconst[42]
          v2: int = iconst[?]
          v3: int = sdiv v1, v2
          v4: bool = ilt v3, v1
          branch[b1 b2] v4
        b1:
          return v3
        b2:
          return v0";
    insta::assert_snapshot!(report(template, ALL, "branch", &[("6", 0), ("0", 1)]));
}

#[test]
fn float_arithmetic_folds_unless_it_makes_a_nan() {
    let template = "
        b0(v0: int):
          v1: float = fconst[?]
          v2: float = fdiv v1, v1
          store[heap u64 0] v0, v2
          return v0";
    insta::assert_snapshot!(report(template, ALL, "fdiv", &[("2.0", 0), ("0.0", 1)]));
}

/// A store and a load of `x`, with the hole between them.
const RELOAD: &str = "
    b0(v0: int):
      v1: int = context
      store[heap u64 0 s0] v0, v0
      ?
      v2: int = load[heap u64 0 s0] v0
      return v2";

#[test]
fn a_load_is_forwarded_past_writes_to_other_classes() {
    let cases = [
        ("store[other u64 0] v1, v1", 0),
        ("store[heap u64 0] v1, v1", 1),
        ("call[c reads(*) writes(other) may()] v1", 0),
        ("call[c reads() writes(heap) may()] v1", 1),
    ];
    insta::assert_snapshot!(report(RELOAD, ALL, "load", &cases));
}

#[test]
fn a_load_is_forwarded_past_writes_under_other_keys() {
    let cases = [("store[heap u64 0 s1] v1, v1", 0), ("store[heap u64 0 s0] v1, v1", 1)];
    insta::assert_snapshot!(report(RELOAD, ALL, "load", &cases));
}

#[test]
fn a_load_in_a_loop_is_repeated_only_if_its_memory_can_change() {
    let template = "
        b0(v0: int):
          v1: int = load[? u64 0] v0
          jump[b1]
        b1:
          v2: int = load[? u64 0] v0
          call[c reads() writes(heap fixed) may()] v1, v2
          jump[b1]";
    let cases = [("other", 1), ("fixed", 1), ("heap", 2), ("shared", 2)];
    insta::assert_snapshot!(report(template, ALL, "load", &cases));
}

#[test]
fn a_loop_variable_that_only_feeds_itself_is_removed_unless_an_exit_needs_it() {
    let template = "
        b0(v0: int):
          jump[b1] v0
        b1(v1: int):
          v2: int = imul v1, v1
          v3: {int} = box[int] v2
          v4: state = state[f0:0 base 0 note 0 ?
          patchpoint[invalidated] v4
          jump[b1] v2";
    insta::assert_snapshot!(report(template, ALL, "imul", &[("slots()]", 0), ("slots(0)] v3", 1)]));
}

#[test]
fn an_unused_call_is_removed_unless_it_has_an_effect() {
    let template = "b0(v0: int):\n v1: int = call[c reads(*) writes() may(?)] v0\n return v0";
    insta::assert_snapshot!(report(template, ALL, "call", &[("", 0), ("throw", 1)]));
}
