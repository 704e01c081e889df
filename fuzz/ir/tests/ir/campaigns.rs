//! Short runs with fixed seeds. They go through the program, which shrinks and prints a failure.

use jitd_fuzz_ir::{Case, Coverage, check_passes, generate};
use std::process::{Command, Output};

fn program(args: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_jitd-fuzz-ir")).args(args.split(' ')).output().unwrap()
}

#[track_caller]
fn summary(args: &str) -> String {
    let Output { status, stdout, stderr } = program(args);
    let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert!(status.success(), "{printed}");
    printed
}

#[track_caller]
fn assert_counts(summary: &str, least: &[(u64, &str)]) {
    for &(least, what) in least {
        let count = summary.lines().find_map(|line| line.strip_suffix(what)?.trim().parse().ok());
        assert!(count >= Some(least), "fewer than {least} {what}:\n{summary}");
    }
}

#[test]
fn machine_code_agrees_with_the_interpreter_on_every_op() {
    let summary = summary("--count 4000 --jobs 2");
    assert!(summary.contains("ops never executed: []"), "{summary}");
    let least = [
        (4000, "units compared"),
        (6000, "runs that returned"),
        (1000, "runs that left one frame"),
        (300, "runs that left inlined frames"),
        (30, "runs that were patched"),
        (500, "pauses that resumed"),
        (3000, "logged calls"),
        (5, "units that left at a hoisted guard"),
        (100, "exits that made several objects"),
    ];
    assert_counts(&summary, &least);
}

#[test]
fn every_pass_changes_some_units_and_keeps_their_meaning_and_text_form() {
    let mut coverage = Coverage::default();
    for seed in 0..5000 {
        check_passes(&generate(seed), &mut coverage)
            .unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        if seed >= 300 && coverage.idle_passes().is_empty() {
            return;
        }
    }
    panic!("{coverage}");
}

#[test]
fn damaged_text_is_refused_with_a_place_or_compiles_and_runs_correctly() {
    let least = [
        (500, "texts refused by the parser"),
        (200, "texts refused by the verifier"),
        (20, "texts that compile but are undefined"),
        (200, "units compared"),
    ];
    assert_counts(&summary("--mutate --count 2000"), &least);
}

#[test]
fn a_seed_always_prints_the_same_case_and_that_reads_back() {
    let printed = summary("--print --seed 7");
    assert_eq!(printed, generate(7).to_string());
    assert_ne!(printed, generate(8).to_string());
    assert_eq!(printed.parse::<Case>().unwrap().to_string(), printed);
}

#[test]
fn a_file_can_be_replayed() {
    assert_eq!(summary("--replay tests/files/guards.jitd"), "");
    let Output { status, stderr, .. } = program("--replay Cargo.toml");
    assert!(!status.success() && stderr.starts_with(b"line 1, column 1: expected"));
}
