//! What the back end chooses, where another choice would run just as correctly.

use crate::samples::unit;
use jitd_compiler::output::{Code, Recipe};
use jitd_compiler::{Compiler, CpuFeatures, Settings, Skipped};

fn compiled(nodes: &str, skipped: Skipped) -> Code {
    let cpu = CpuFeatures { sse41: true, avx: true, bmi2: true };
    let unit = unit(&format!("b0(v0: int):\n v1: int = context\n{nodes}"));
    Compiler::default().compile(unit, Settings { cpu, verify: true, skipped }).unwrap()
}

fn has(code: &Code, bytes: &[u8]) -> bool {
    code.bytes[code.entry.bytes()..].windows(bytes.len()).any(|window| window == bytes)
}

#[test]
fn an_extension_is_used_unless_it_is_left_out() {
    let nodes = "v2: int = shl v1, v0
        v3: float = from_bits v2
        v4: float = fmul v3, v3
        v5: int = bits_of v4
        return v5";
    // The opcodes of `mulsd` and of `shl` by `cl`.
    for (name, older) in [("avx", &[0x0F, 0x59]), ("bmi2", &[0x48, 0xD3])] {
        let mut skipped = Skipped::default();
        assert!(!has(&compiled(nodes, skipped), older));
        skipped.insert(name).unwrap();
        assert!(has(&compiled(nodes, skipped), older));
    }
}

#[test]
fn a_place_is_updated_in_memory_unless_its_new_value_is_needed() {
    // `mov rbp, rsp`, no `sub rsp`, and `add [r15], rdi`.
    let start = [0x48, 0x8B, 0xEC, 0x49, 0x01, 0x3F];
    let is_in_place = |result| {
        let update =
            "v2: int = load[heap u64 0] v1\n v3: int = iadd v2, v0\n store[heap u64 0] v1, v3";
        has(&compiled(&format!("{update}\n return {result}"), Skipped::default()), &start)
    };
    assert_eq!(["v0", "v3"].map(is_in_place), [true, false]);
}

#[test]
fn a_sum_is_left_to_the_exit_unless_the_code_needs_it() {
    let is_deferred = |result| {
        let nodes = format!(
            "v2: int = iconst[1]
            v3: int = iadd v0, v2
            v4: {{int}} = box[int] v3
            v5: state = state[f0:0 base 0 note 0 slots(0)] v4
            patchpoint[invalidated] v5
            return {result}"
        );
        let code = compiled(&nodes, Skipped::default());
        let frame = code.exits.exit(0).frames().next().unwrap();
        matches!(frame.slots().next(), Some((_, Recipe::Sum(_, _, 1))))
    };
    assert_eq!(["v0", "v3"].map(is_deferred), [true, false]);
}
