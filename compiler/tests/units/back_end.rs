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

/// Loads so many values, and stores them again after `between`.
fn with_live_values(count: usize, between: &str) -> String {
    let load = |it: usize| format!("v{}: int = load[frame u64 {}] v1\n", 10_000 + it, 8 * it);
    let store = |it: usize| format!("store[frame u64 {}] v0, v{}\n", 8 * it, 10_000 + it);
    let [loads, stores] = [&load as &dyn Fn(usize) -> String, &store]
        .map(|line| (0..count).map(line).collect::<String>());
    format!("{loads}{between}\n{stores}return v0")
}

/// A branch to a call, in a block with the attributes `attributes`. The blocks are numbered from `first`.
fn call_on_one_path(first: usize, attributes: &str) -> String {
    let (call, skip, merge, value) = (first, first + 1, first + 2, 10 + 2 * first);
    format!(
        "v{value}: int = load[frame u64 -8] v1
        v{test}: bool = ieq v{value}, v0
        branch[b{call} b{skip}] v{test}
        b{call}{attributes}:
        call[c reads(frame) writes(frame) may()] v0
        jump[b{merge}]
        b{skip}:
        jump[b{merge}]
        b{merge}:
        ",
        test = value + 1
    )
}

#[test]
fn a_call_in_a_cold_block_spills_nothing_in_the_hot_ones() {
    let spills_before_return = |attributes| {
        let nodes = with_live_values(8, &call_on_one_path(1, attributes));
        let code = compiled(&nodes, Skipped::default());
        let bytes = &code.bytes[code.entry.bytes()..];
        // Cold blocks follow the `leave` and `ret`. A spill is `mov [rbp - n], register`.
        let hot = &bytes[..bytes.windows(2).position(|it| it == [0xC9, 0xC3]).unwrap()];
        hot.windows(3).any(|it| it[0] & 0xFB == 0x48 && it[1] == 0x89 && it[2] & 0xC7 == 0x45)
    };
    assert_eq!([" cold", ""].map(spills_before_return), [false, true]);
}

#[test]
fn hundreds_of_values_can_be_live_across_hundreds_of_blocks() {
    let branches: String = (0..120).map(|it| call_on_one_path(1 + 3 * it, "")).collect();
    // The allocation is checked. The second unit is too large for the allocator that takes one walk.
    let sizes = [20, 400]
        .map(|count| compiled(&with_live_values(count, &branches), Skipped::default()).bytes.len());
    assert!(sizes[0] < sizes[1]);
}

#[test]
fn guards_on_the_parts_of_a_word_share_a_comparison_unless_a_store_lies_between_them() {
    let is_shared = |between| {
        let nodes = format!(
            "v2: state = state[f0:0 base 0 note 0 slots()]
            v3: int = load[heap u32 8] v0
            v4: int = iconst[8]
            v5: int = shr v3, v4
            v6: int = iconst[1193046]
            v7: bool = ieq v5, v6
            guard[shape] v2, v7
            {between}
            v11: state = state[f0:1 base 0 note 0 slots()]
            v8: int = load[other u8 8] v0
            v9: int = iconst[3]
            v10: bool = ieq v8, v9
            guard_tag[type {{int}}] v11, v10, v8
            return v0"
        );
        // `cmp dword [rdi + 8], 0x12345603`
        has(&compiled(&nodes, Skipped::default()), &[0x81, 0x7F, 8, 0x03, 0x56, 0x34, 0x12])
    };
    assert_eq!(["", "store[other u8 8] v1, v0"].map(is_shared), [true, false]);
}
