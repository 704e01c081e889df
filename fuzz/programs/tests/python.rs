//! Short campaigns on Python programs.
//!
//! The ignored tests need `JITD_TEST_PYTHON`, the absolute path of a Python that has jitd installed.
//! The others run on shell scripts that stand in for one.

use jitd_fuzz_programs::{Campaign, Case, Python, Size, Subjects, Summary, WRONG_PROFILE};
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;
use tempfile::TempDir;

const FUZZER: &str = env!("CARGO_BIN_EXE_jitd-fuzz-python");

fn campaign(language: &'static Python, python: PathBuf, count: u64, output: &Path) -> Campaign {
    let cpu_time = Duration::from_secs(10);
    Campaign {
        subjects: Subjects { language, tested: python.clone(), reference: python, cpu_time },
        seed: 0,
        count,
        batch: 10,
        size: Size::Mixed,
        jobs: 1,
        extra_options: Vec::new(),
        max_failures: 1,
        shrink_time: Duration::from_secs(60),
        output: output.into(),
    }
}

fn python_with_jitd() -> PathBuf {
    let path = std::env::var_os("JITD_TEST_PYTHON");
    path.expect("set JITD_TEST_PYTHON to a Python that has jitd installed").into()
}

fn assert_agreement(language: &'static Python, count: u64, options: &[&str]) -> Summary {
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("python-failures");
    let mut campaign = campaign(language, python_with_jitd(), count, &output);
    campaign.extra_options = options.iter().map(|&option| option.into()).collect();
    let summary = campaign.run().unwrap();
    println!("{summary}");
    assert!(summary.failures.is_empty());
    assert!(summary.finished_rounds * 100 >= summary.rounds * 85 && summary.rounds > 0);
    assert!(summary.with_compiled_code * 100 >= count * 75, "too little was compiled");
    // Only code that was entered can be left.
    assert!(summary.with_real_exit * 100 >= count * 25, "too little compiled code ran");
    summary
}

#[test]
#[ignore = "needs JITD_TEST_PYTHON"]
fn programs_that_get_hot_and_change_print_what_the_interpreter_prints() {
    let summary = assert_agreement(&Python::Output, 150, &[]);
    for feature in ["forks", "threads", "races", "greenlets", "memory-limits", "tools"] {
        assert!(summary.with_feature[feature] >= 3, "{feature}");
    }
}

#[test]
#[ignore = "needs JITD_TEST_PYTHON"]
fn forced_deopts_change_no_output() {
    assert_agreement(&Python::Output, 100, &["deopt-every=7"]);
}

#[test]
#[ignore = "needs JITD_TEST_PYTHON"]
fn wrong_profiles_change_no_output() {
    assert!(assert_agreement(&Python::Output, 30, &[WRONG_PROFILE]).with_saved_profile >= 24);
}

#[test]
#[ignore = "needs a debug build as JITD_TEST_PYTHON"]
fn compiled_code_leaks_no_references_on_a_debug_build() {
    assert_agreement(&Python::Leaks, 40, &[]);
}

#[test]
fn a_seed_gives_one_program_and_no_other_seed_gives_it() {
    let source = |seed| Case::from_seed(&Python::Output, seed, Size::Mixed).source();
    assert_eq!((0..100).map(source).collect::<HashSet<_>>().len(), 100);
    let printed = Command::new(FUZZER).args(["--seed", "7", "--print"]).output().unwrap();
    assert_eq!(String::from_utf8(printed.stdout).unwrap(), source(7));
}

/// A Python that does what the shell script does. `$1` is `-m` where jitd would run.
fn stand_in(folder: &TempDir, script: &str) -> PathBuf {
    let python = folder.path().join("python");
    // If this process wrote it, another thread's child could still hold it open when it is run.
    let write = r#"printf '#!/bin/sh\n%s\nexit 0\n' "$1" >"$0" && chmod +x "$0""#;
    let status = Command::new("sh").args(["-c", write]).arg(&python).arg(script).status();
    assert!(status.unwrap().success());
    python
}

fn run_on_script(language: &'static Python, folder: &TempDir, script: &str) -> Summary {
    let campaign = campaign(language, stand_in(folder, script), 20, folder.path());
    Campaign { size: Size::Tiny, ..campaign }.run().unwrap()
}

fn reproduce(report: &str) -> Output {
    Command::new("sh").args(["-c", report.lines().last().unwrap()]).output().unwrap()
}

#[test]
fn a_batch_takes_one_process_on_each_side() {
    let folder = TempDir::new().unwrap();
    let starts = folder.path().join("starts");
    let summary = run_on_script(&Python::Output, &folder, &format!("echo \"$*\" >>{starts:?}"));
    assert_eq!((summary.programs, summary.failures.len()), (20, 0));
    assert_eq!(fs::read_to_string(starts).unwrap(), "main.py\n-m jitd main.py\n".repeat(2));
}

#[test]
fn a_mismatch_in_a_batch_is_saved_as_one_program_that_reproduces_it() {
    let folder = TempDir::new().unwrap();
    let script = "[ $1 = -m ] && grep -q seed_13 main.py && echo wrong";
    let report = &run_on_script(&Python::Output, &folder, script).failures[0];
    assert!(report.starts_with("seed 13, JITD=") && report.contains(": Mismatch: "), "{report}");
    assert_eq!(fs::read_dir(folder.path().join("13/programs")).unwrap().count(), 1);
    assert!(String::from_utf8_lossy(&reproduce(report).stdout).contains("> wrong"));
}

#[test]
fn a_fault_that_needs_an_earlier_program_keeps_it() {
    let folder = TempDir::new().unwrap();
    let script = "[ $1 = -m ] && grep -q 'seed_12.*seed_17' main.py && exit 1";
    let report = &run_on_script(&Python::Output, &folder, script).failures[0];
    assert!(report.starts_with("seed 12, 17, JITD=") && report.contains(": Crash: "), "{report}");
}

#[test]
fn only_growth_beyond_the_interpreters_is_a_leak() {
    let folder = TempDir::new().unwrap();
    let failures = |tested: u32| {
        let script = format!("[ $1 = -m ] && echo growth {tested} || echo growth 2");
        run_on_script(&Python::Leaks, &folder, &script).failures
    };
    assert!(failures(1).is_empty() && failures(2).is_empty());
    assert!(failures(3)[0].contains(": Leak: each run leaves 3 references and not 2"));
}

#[test]
fn an_unfit_python_is_refused_with_the_way_out() {
    let folder = TempDir::new().unwrap();
    for (lacks, advice) in [
        ("jitd", "install the wheel"),
        ("greenlet", "with pip"),
        ("gettotalrefcount", "debug build"),
    ] {
        let python = stand_in(&folder, &format!("case $3 in *{lacks}) exit 1; esac"));
        let run = Command::new(FUZZER).args(["--leaks", "--python"]).arg(python).output().unwrap();
        let message = String::from_utf8_lossy(&run.stderr);
        assert!(!run.status.success() && message.contains(advice), "{message}");
    }
}
