//! The rules that change the shape of the graph.

use super::twins;
use insta::assert_snapshot;

/// Two arms merge. The hole is what the first passes, and `merge` follows the parameter.
fn merged(merge: &str, rules: &[(&str, &str)]) -> String {
    let start = "
        b0(v0: int):
          v1: {*} = load[heap u64 0] v0
          v2: {nil} = box[nil]
          v3: {int} = box[int] v0
          v4: bool = is_kind[{float}] v1
          branch[b1 b2] v4
        b1:
          jump[b3] ?
        b2:
          jump[b3] v1
        b3(v5: {*}):";
    twins("thread_jumps", &format!("{start}\n{merge}"), rules)
}

#[test]
fn an_edge_that_decides_a_branch_goes_to_its_outcome() {
    let merge = "v6: state = state[f0:0 base 0 note 0 slots(0)] v5
          v7: bool = is_kind[{nil}] v5
          branch[b4 b5] v7
        b4:
          jump[b6]
        b5:
          patchpoint[invalidated] v6
          jump[b6]
        b6:
          store[heap u64 0] v0, v5
          return v0";
    assert_snapshot!(merged(merge, &[("v2", "v1"), ("v3", "v1")]));
}

#[test]
fn an_edge_that_decides_a_guard_gets_a_copy_of_it() {
    let merge = "v6: state = state[f0:0 base 0 note 0 slots(0)] v5
          v7: {int} = guard_kind[type {int}] v6, v5
          v8: int = unbox v7
          return v8";
    assert_snapshot!(merged(merge, &[("v3", "v1")]));
}

#[test]
fn a_block_joins_its_only_predecessor() {
    let template = "b0(v0: int):\n jump[b1] v0\n b1(v1: int):\n ? v1";
    assert_snapshot!(twins("merge_blocks", template, &[("return", "jump[b1]")]));
}

#[test]
fn a_merge_that_only_jumps_is_passed_over() {
    let template = "
        b0(v0: int):
          v1: int = context
          v2: bool = ult v0, v1
          branch[b1 b2] v2
        b1:
          jump[b6] v0
        b2:
          branch[b3 b4] v2
        b3:
          jump[b5] v0
        b4:
          jump[b5] v1
        b5(v3: int):
          ?
          jump[b6] v3
        b6(v4: int):
          return v4";
    assert_snapshot!(twins("merge_blocks", template, &[("", "store[heap u64 0] v3, v3")]));
}
