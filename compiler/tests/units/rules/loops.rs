//! The rules that move nodes out of loops.

use super::twins;
use insta::assert_snapshot;

/// A loop that polls, does `body`, and writes the class `other`.
fn hoisted(body: &str, rules: &[(&str, &str)]) -> String {
    let template = format!(
        "b0(v0: int):
          v1: {{*}} = load[heap u64 0] v0
          v2: int = load[heap u64 16] v0
          jump[b1] v0
        b1(v3: int):
          v4: {{int}} = box[int] v3
          v5: state = state[f0:1 base 0 note 0 slots(0)] v4
          v6: bool = ilt v3, v0
          pause[collect] v5, v6
          {body}
          store[other u64 0] v0, v3
          v20: int = iadd v3, v3
          jump[b1] v20"
    );
    twins("hoist_invariants", &template, rules)
}

#[test]
fn a_load_or_costly_operation_is_lifted_if_it_cannot_change() {
    let rules = [
        ("load[heap u64 8] v0", "load[other u64 8] v0"),
        ("load[fixed u64 8] v0", "load[shared u64 8] v0"),
        ("imul v0, v2", "imul v0, v3"),
        ("sdiv v0, v2", "ixor v0, v2"),
    ];
    assert_snapshot!(hoisted("v7: int = ?", &rules));
}

#[test]
fn a_lifted_guard_resumes_at_the_start_of_the_loop() {
    let rules = [
        (
            "v7: {int} = guard_kind[type {int}] v5, v1 @f0:9",
            "v7: {int} = guard_kind[type {int}] v5, v4",
        ),
        (
            "v7: bool = ult v0, v2\n guard[bounds] v5, v7",
            "v7: bool = ult v0, v2\n guard[stack] v5, v7",
        ),
    ];
    assert_snapshot!(hoisted("?", &rules));
}

#[test]
fn a_load_stays_below_an_invariant_test_and_a_lifted_value_crosses_no_call() {
    let rules = [
        ("guard[bounds] v5, v6", "v7: bool = ult v0, v2\n guard[stack] v5, v7"),
        ("branch[b2 b3] v6\n b2:\n return v0\n b3:", "patchpoint[invalidated] v5"),
        (
            "v7: int = load[other u64 0] v3\n v9: bool = ult v0, v7\n guard[bounds] v5, v9",
            "v7: int = load[other u64 0] v0\n v9: bool = ult v0, v7\n guard[bounds] v5, v9",
        ),
        ("commit", "call[c reads() writes(other) may()] v0"),
    ];
    assert_snapshot!(hoisted("?\n v8: int = load[heap u64 8] v0", &rules));
}

#[test]
fn a_bounds_check_is_made_before_a_counted_loop_if_its_index_moves_by_one() {
    let template = "
        b0(v0: int):
          v1: int = load[heap u64 0] v0
          v2: int = load[heap u64 8] v0
          v3: int = iconst[1]
          v4: int = iconst[0]
          jump[b1] v3, v1
        b1(v5: int, v6: int):
          v7: {int} = box[int] v5
          v8: state = state[f0:1 base 0 note 0 slots(0)] v7
          patchpoint[invalidated] v8
          ?
          v11: int = guard_value[bounds] v8, v10, v9
          store[other u64 0] v11, v5
          v12: bool = ieq v6, v4
          branch[b3 b2] v12
        b2:
          v13: int = iadd v5, v3
          v14: int = isub v6, v3
          jump[b1] v13, v14
        b3:
          return v5";
    let check = |index, limit| format!("v9: int = {index}\n v10: bool = ult v9, {limit}");
    let rules = [
        (check("iadd v5, v0", "v2"), check("iadd v5, v5", "v2")),
        (check("isub v0, v5", "v2"), check("isub v0, v5", "v6")),
    ];
    let rules = rules.each_ref().map(|(rule, twin)| (rule.as_str(), twin.as_str()));
    assert_snapshot!(twins("predicate_loops", template, &rules));
}
