//! The interpreter reports each broken promise, and accepts the nearest unit that keeps it.

use jitd_fuzz_ir::interpret::Undefined::{self, *};
use jitd_fuzz_ir::{Case, reference};

const START: &str = r#"encoding low_bits 3
kind nil 0 unit
kind int 1 int
class heap mutable
class fixed immutable
symbol s0 "x"
symbol s1 "y"
symbol s2 "routine() logged writes=0..8"
b0(v0: int):
v1: int = context
v2: int = symbol[s2]"#;

/// Fills the `?` in the entry block's text both ways.
#[track_caller]
fn check(template: &str, kept: &str, broken: &str, undefined: Undefined) {
    let outcome = |hole| {
        let case: Case = format!("{START}\n{}\nreturn v0\n; run: 1", template.replace('?', hole))
            .parse()
            .unwrap();
        jitd_compiler::verify(&case.unit).unwrap();
        reference(&case.unit, &case.runs[0].input).err()
    };
    assert_eq!([outcome(kept), outcome(broken)], [None, Some(undefined)]);
}

#[test]
fn a_division_needs_a_quotient() {
    for op in ["sdiv", "srem", "udiv"] {
        check(&format!("v3: int = iconst[?]\nv4: int = {op} v0, v3"), "1", "0", ZeroDivisor);
    }
    let lowest = "v3: int = iconst[-9223372036854775808]\nv4: int = iconst[-1]\nv5: int = ? v3, v4";
    check(lowest, "udiv", "sdiv", Overflow);
    check(lowest, "udiv", "srem", Overflow);
}

#[test]
fn an_address_is_in_memory_or_that_of_a_routine() {
    check("v3: int = load[heap u64 ?] v1", "1016", "1017", BadAddress);
    check("store[heap u8 ?] v1, v0", "0", "-1", BadAddress);
    check("call[c reads() writes(heap) may()] ?", "v2", "v1", BadAddress);
}

#[test]
fn memory_is_as_it_was_declared() {
    check("store[heap u64 0] v1, v0\nstore[frame u8 ?] v1, v0", "8", "7", Overlap);
    check("store[heap u64 0 s0] v1, v0\nstore[heap u64 0 ?] v1, v0", "", "s1", Overlap);
    check("store[heap u8 0] v1, v0\ncall[c reads() writes(?) may()] v2", "heap", "frame", Overlap);
    check("v3: int = load[? u64 504] v1", "frame", "heap", Overlap);
    check("v3: int = load[? u8 0] v1\nstore[? u8 0] v1, v0", "heap", "fixed", ImmutableChanged);
    check("call[c reads() writes(heap) may()] v2 ?", "", "v0", WrongCallee);
}

#[test]
fn a_guest_value_fits_its_encoding_and_its_type() {
    let shifted = "v3: int = iconst[?]\nv4: int = shl v0, v3\nv5: {int} = box[int] v4";
    check(shifted, "59", "60", BadValue);
    check("v3: int = iconst[?]\nv4: {*} = pack v3", "9", "10", BadValue);
    check("v3: {?} = load[heap u64 512] v1", "nil", "int", WrongKind);
    check("v3: {*} = pack v0\nv4: {*} = narrow[{?}] v3", "int", "nil", WrongKind);
}

#[test]
fn a_run_ends_and_does_not_depend_on_addresses() {
    let spin = "jump[b1]\nb1:\nv3: bool = ? v0, v0\nbranch[b2 b3] v3\nb2:\njump[b1]\nb3:";
    check(spin, "ilt", "ile", Endless);
    check("store[heap u64 0] v1, ?", "v0", "v1", Unspecified);
}

#[test]
fn only_an_untouched_place_is_initialized() {
    check("v3: int = load[heap u64 ?] v1\ninitialize[heap u64 0] v1, v0", "8", "7", NotNew);
}
