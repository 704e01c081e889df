//! Compiled code runs under a count hook, which is called exactly where the interpreter calls it.

use crate::harness::{Run, run};
use crate::native::Native;

fn assert_same_calls(options: &str, count: &str, program: &[&str]) -> Run {
    let arguments = [&["counted.lua", count], program].concat();
    let compiled = run(options, &arguments);
    compiled.assert_prints_as(&run("off", &arguments));
    compiled.assert_compiled("");
    compiled
}

/// Takes turns between the modes.
fn assert_cases_count_the_same(program: &str) {
    let modes = [
        "threshold=2",
        "threshold=40",
        "threshold=8,deopt-every=37",
        "threshold=40,invalidate-every=50",
    ];
    let mut cases: Vec<_> = run("off", &[program]).stdout.lines().map(String::from).collect();
    // The depth at which a stack overflows may differ, and so may the count.
    cases.retain(|case| !case.contains("stack_overflow"));
    cases.sort();
    for (case, mode) in cases.iter().zip(modes.iter().cycle()) {
        assert_same_calls(&format!("sync,{mode}"), "211", &[program, case]);
    }
}

#[test]
fn each_opcode_counts_as_in_the_interpreter() {
    assert_cases_count_the_same("opcodes/main.lua");
}

#[test]
fn calls_count_as_in_the_interpreter() {
    assert_cases_count_the_same("semantics/calls.lua");
}

#[test]
fn metamethods_count_as_in_the_interpreter() {
    assert_cases_count_the_same("semantics/metamethods.lua");
}

#[test]
fn a_loop_leaves_its_code_once_for_each_call_of_the_hook() {
    let compiled = assert_same_calls("sync,threshold=100", "10000", &["counted_loop.lua"]);
    let calls: u64 =
        compiled.stdout.lines().last().unwrap().split('\t').nth(1).unwrap().parse().unwrap();
    assert!(calls > 400);
    for stat in ["osr_entries", "deopts"] {
        compiled.check((calls - 5..calls + 5).contains(&compiled.stat(stat)), stat);
    }
}

#[test]
fn a_yield_inside_an_iterator_moves_no_call_of_the_hook() {
    let interpreted = run("off", &["counted_iterator.lua"]);
    for mode in ["sync", "sync,threshold=1000", "sync,threshold=8,deopt-every=7"] {
        let compiled = run(mode, &["counted_iterator.lua"]);
        compiled.assert_prints_as(&interpreted);
        compiled.assert_compiled("counted_iterator.lua");
    }
}

#[test]
fn a_count_hook_that_turns_on_line_hooks_sees_the_lines_that_the_interpreter_reports() {
    let native = Native::build();
    for count in ["211", "1009"] {
        let arguments = [&native.argument, "stepped.lua", count];
        let interpreted = run("off", &arguments);
        for mode in ["sync", "sync,threshold=2", "sync,no=inline", "sync,deopt-every=37"] {
            let compiled = run(mode, &arguments);
            compiled.assert_prints_as(&interpreted);
            compiled.assert_compiled("stepped.lua");
        }
    }
}
