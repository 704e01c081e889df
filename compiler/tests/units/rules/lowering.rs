//! What each op on guest values becomes in each encoding. The same ops on plain words stay.

use super::{apply, twins};
use insta::assert_snapshot;

const ENCODINGS: [&str; 3] = [
    "encoding pair\nkind nil 0 unit\nkind int 3 int\nkind text 68 pointer\nkind list 69 pointer",
    "encoding nan_boxed
     kind float 65528 float\nkind int 65529 int\nkind text 65532 pointer\nkind list 65533 pointer",
    "encoding low_bits 3\nkind nil 0 unit\nkind int 1 int\nkind text 4 pointer\nkind list 5 pointer",
];

/// `nodes` follow the load of `v1`, and end the block.
fn lowered(nodes: &str) -> String {
    let section = |declarations: &str| {
        let start = "function f0 \"main\"\nb0(v0: int):\nv1: {*} = load[frame u64 0] v0";
        let unit = format!("{declarations}\n{start}\n{nodes}").parse().unwrap();
        let (_, after) = apply("lower_values", unit);
        for op in ["is_kind", "guard_kind", "narrow", "unbox"] {
            assert!(!after.contains(op), "{after}");
        }
        format!("; {}\n{after}\n", declarations.lines().next().unwrap())
    };
    ENCODINGS.map(section).concat()
}

#[test]
fn a_kind_guard_tests_the_tag_and_its_payload_is_taken_out() {
    assert_snapshot!(lowered(
        "v2: state = state[f0:0 base 0 note 0 slots(0)] v1
         v3: {int} = guard_kind[type {int}] v2, v1
         v4: int = unbox v3
         return v4"
    ));
}

#[test]
fn a_set_of_kinds_is_tested_by_a_mask_by_its_complement_or_one_by_one() {
    assert_snapshot!(lowered(
        "v2: bool = is_kind[{text list}] v1
         v3: bool = is_kind[{int text list}] v1
         v4: bool = is_kind[{int text}] v1
         jump[b1] v2, v3, v4
         b1(v5: bool, v6: bool, v7: bool):
         return v0"
    ));
}

#[test]
fn a_box_is_put_together_where_it_is_stored() {
    assert_snapshot!(lowered("v2: {int} = box[int] v0\n store[frame u64 0] v0, v2\n return v0"));
}

#[test]
fn guest_values_travel_as_words() {
    let template = "b0(v0: int):\n v9: int = context\n ?\n return v0";
    let [load, select, call, jump] = [
        "v1: T = load[heap u64 0] v0",
        "v1: T = load[heap u64 0] v0
         v2: T = load[heap u64 16] v0\n v3: bool = ult v0, v9\n v4: T = select v3, v1, v2",
        "v1: T = load[heap u64 0] v0\n call[c reads() writes() may()] v0, v1",
        "v1: T = load[heap u64 0] v0\n jump[b1] v1\n b1(v2: T):",
    ]
    .map(|nodes| ["{*}", "int"].map(|ty| nodes.replace('T', ty)));
    let rules = [&load, &select, &call, &jump].map(|[guest, word]| (&**guest, &**word));
    assert_snapshot!(twins("lower_values", template, &rules));
}

#[test]
fn refinements_are_dropped_and_a_float_is_loaded_as_one() {
    let template = "
        b0(v0: int):
          v1: state = state[f0:0 base 0 note 0 slots()]
          v2: int = context
          v3: bool = ult v0, v2
          ?
          return v0";
    let rules = [
        ("v4: int = pin v0", "commit"),
        ("v4: int = guard_value[bounds] v1, v3, v0", "guard[bounds] v1, v3"),
        ("v4: {float} = load[heap u64 0] v0", "v4: float = load[heap u64 0] v0"),
        ("v4: {nil} = box[nil]\n store[heap u64 0] v0, v4", "store[heap u8 8] v0, v0"),
    ];
    assert_snapshot!(twins("lower_values", template, &rules));
}

#[test]
fn a_host_op_gives_way_to_its_template() {
    let text = "template t0 \"magnitude\"
        b0(v0: int):
          v1: int = iconst[0]
          v2: bool = ilt v0, v1
          branch[b1 b2] v2
        b1 cold:
          v3: int = isub v1, v0
          return v3
        b2:
          return v0
        end
        b0(v0: int):
          v1: int = host_op[t0 c reads() writes() may()] v0 @f0:7
          v2: int = call[c reads() writes() may()] v1
          return v2";
    let (_, after) = super::apply("expand_host_ops", crate::samples::unit(text));
    assert!(!after.contains("host_op") && after.contains("call"), "{after}");
    assert_snapshot!(after);
}
