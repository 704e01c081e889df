//! The rules that remove what was done before, or what nothing needs.

use super::twins;
use insta::assert_snapshot;

fn straight(pass: &str, nodes: &str, rules: &[(&str, &str)]) -> String {
    twins(pass, &format!("b0(v0: int):\n v1: int = context\n{nodes}\n return v0"), rules)
}

const STATE: &str = "v2: state = state[f0:0 base 0 note 0 slots()]";

#[test]
fn a_result_is_reused_only_below_the_place_that_made_it() {
    let template = "
        b0(v0: int):
          v2: int = imul v0, v0
          v3: int = stack_pointer
          v4: bool = ult v0, v3
          branch[b1 b2] v4
        b1:
          v5: int = iand v0, v2
          return v5
        b2:
          v6: int = ?
          return v6";
    assert_snapshot!(twins("simplify", template, &[("imul v0, v0", "iand v0, v2")]));
}

#[test]
fn a_load_reuses_what_is_known_of_its_place() {
    let rules = [
        ("v2: int = load[heap u64 0] v0", "v2: int = load[heap u32 0] v0"),
        ("store[heap u64 0] v0, v1", "store[heap u64 8] v0, v1"),
        ("store[heap u64 0] v0, v0", "v2: float = fconst[1.0]\n store[heap u64 0] v0, v2"),
        ("v2: int = pin v0\n store[heap u64 0] v2, v1", "store[heap u64 0] v1, v1"),
    ];
    assert_snapshot!(straight("simplify", "?\n v3: int = load[heap u64 0] v0", &rules));
}

#[test]
fn a_narrow_store_is_forwarded_through_a_mask_and_a_volatile_one_is_not() {
    let nodes = "store[? 0] v0, v1\n v2: int = load[? 0] v0";
    let rules = [("heap u8", "shared u8"), ("heap u32", "frame u32"), ("other u64", "shared u64")];
    assert_snapshot!(straight("simplify", nodes, &rules));
}

#[test]
fn a_write_on_one_arm_spoils_a_load_below_the_join() {
    let nodes = "v2: bool = ult v0, v1
          v3: int = load[heap u64 0 s0] v0
          branch[b1 b2] v2
        b1:
          jump[b3]
        b2:
          ?
          jump[b3]
        b3:
          v4: int = load[heap u64 0 s0] v0";
    let rules = [
        ("store[heap u64 0 s1] v1, v1", "store[heap u64 0 s0] v1, v1"),
        ("store[other u64 0] v1, v1", "store[heap u64 0] v1, v1"),
        ("call[c reads(*) writes(other) may()] v1", "call[c reads() writes(*) may()] v1"),
    ];
    assert_snapshot!(straight("simplify", nodes, &rules));
}

#[test]
fn a_call_is_shared_only_if_it_just_reads_memory_that_stays() {
    let nodes = "v2: int = call[c ?] v1\n store[heap u64 0] v0, v2\n v3: int = call[c ?] v1";
    let rules = [
        ("reads() writes() may()", "reads() writes() may(allocate)"),
        ("reads(other) writes() may()", "reads(heap) writes() may()"),
        ("reads(fixed) writes() may()", "reads(shared) writes() may()"),
    ];
    assert_snapshot!(straight("simplify", nodes, &rules));
}

#[test]
fn a_condition_is_known_below_a_guard_or_branch_on_it() {
    let nodes = format!("{STATE}\n v3: bool = ult v0, v1\n ?\n guard[range] v2, v3");
    let branch = |condition| format!("branch[b1 b2] {condition}\n b1:\n return v0\n b2:");
    let other = format!("v4: bool = ilt v0, v1\n {}", branch("v4"));
    let rules = [
        ("guard[bounds] v2, v3", "pause[collect] v2, v3"),
        ("v4: bool = not v3\n guard[bounds] v2, v4", "v4: bool = not v3"),
        (&branch("v3"), &other),
    ];
    assert_snapshot!(straight("simplify", &nodes, &rules));
}

#[test]
fn a_checked_value_stands_in_for_the_unchecked_one() {
    let nodes = format!(
        "{STATE}
        v3: {{*}} = load[shared u64 0] v0
        v4: {{*}} = load[shared u64 0] v0
        v5: {{int}} = ?
        store[heap u64 0] v0, v3"
    );
    let rules = [
        ("guard_kind[type {int}] v2, v3", "guard_kind[type {int}] v2, v4"),
        ("narrow[{int}] v3", "narrow[{int}] v4"),
    ];
    assert_snapshot!(straight("simplify", &nodes, &rules));
}

#[test]
fn an_unused_node_goes_unless_it_can_be_observed() {
    let rules = [
        ("v2: int = imul v0, v0", "store[heap u64 0] v0, v0"),
        ("v2: int = load[heap u64 0] v0", "commit"),
        ("call[c reads(*) writes() may()] v1", "call[c reads() writes(heap) may()] v1"),
        (
            STATE,
            &format!("{STATE}\n v3: bool = ult v0, v1\n v4: int = guard_value[range] v2, v3, v0"),
        ),
    ];
    assert_snapshot!(straight("remove_dead_code", "?", &rules));
}

#[test]
fn a_store_goes_if_it_is_overwritten_unseen() {
    let between = "store[heap u64 0 s0] v0, v0\n ?\n store[heap u64 0 s0] v0, v1";
    let rules = [
        ("v3: int = load[other u64 0] v1", "v3: int = load[heap u64 0] v1"),
        ("v3: int = load[heap u64 0 s1] v1", "v3: int = load[shared u64 0] v1"),
        ("call[c reads(other) writes() may()] v1", "call[c reads(heap) writes() may()] v1"),
        ("commit", &format!("{STATE}\n patchpoint[invalidated] v2")),
    ];
    let places = [
        ("frame u8 7] v0, v0\n store[frame u64 0", "frame u8 8] v0, v0\n store[frame u64 0"),
        ("heap u32 0] v0, v0\n store[heap u32 0", "shared u32 0] v0, v0\n store[shared u32 0"),
    ];
    let pass = "remove_dead_stores";
    assert_snapshot!(straight(pass, between, &rules) + &straight(pass, "store[?] v0, v1", &places));
}
