//! The rules for block parameters, and for the kinds that flow through them.

use super::twins;
use insta::assert_snapshot;

/// The hole is what the second arm passes.
const JOIN: &str = "
    b0(v0: int):
      v1: int = context
      v2: bool = ult v0, v1
      branch[b1 b2] v2
    b1:
      jump[b3] v0
    b2:
      jump[b3] ?
    b3(v3: int):
      return v3";

#[test]
fn a_parameter_with_one_source_is_replaced_by_it() {
    let looping = "
        b0(v0: int):
          jump[b1] v0
        b1(v1: int):
          v2: int = imul v1, v1
          jump[b1] ?";
    let pass = "remove_trivial_params";
    let around_a_loop = twins(pass, looping, &[("v1", "v2"), ("v0", "v2")]);
    assert_snapshot!(twins(pass, JOIN, &[("v0", "v1")]) + &around_a_loop);
}

#[test]
fn an_unused_parameter_goes_with_its_arguments() {
    let template = JOIN.replace('?', "v1").replace("return v3", "return ?");
    assert_snapshot!(twins("remove_dead_code", &template, &[("v0", "v3")]));
}

#[test]
fn a_value_has_only_the_kinds_that_reach_it() {
    let template = "
        b0(v0: int):
          v1: {int} = box[int] v0
          v2: {nil} = box[nil]
          v3: bool = ilt v0, v0
          v4: state = state[f0:0 base 0 note 0 slots()]
          jump[b1] v1
        b1(v5: {nil int}):
          v6: {nil int} = ?
          jump[b1] v6";
    let rules = [
        ("select v3, v5, v1", "select v3, v5, v2"),
        ("narrow[{*}] v5", "load[heap u64 0] v0"),
        ("guard_kind[type {*}] v4, v5", "pack v0, v0"),
    ];
    assert_snapshot!(twins("propagate_constants", template, &rules));
}

#[test]
fn a_parameter_of_one_kind_becomes_its_payload() {
    let template = "
        b0(v0: int):
          v1: ? = load[heap u64 0] v0
          jump[b1] v1
        b1(v2: ?):
          store[heap u64 16] v0, v2
          return v0";
    let rules = [("{int}", "{int nil}"), ("{float}", "{int float}"), ("{nil}", "{*}")];
    assert_snapshot!(twins("unbox_params", template, &rules));
}

#[test]
fn a_constant_holds_around_a_loop_unless_a_path_that_can_run_changes_it() {
    let template = "
        b0(v0: int):
          v1: int = iconst[1]
          jump[b1] v1
        b1(v2: int):
          v3: bool = ieq v2, ?
          branch[b2 b3] v3
        b2:
          v4: int = imul v2, v2
          jump[b1] v4
        b3:
          v5: int = iadd v2, v1
          jump[b1] v5";
    assert_snapshot!(twins("propagate_constants", template, &[("v1", "v0")]));
}
