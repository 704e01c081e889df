//! The example uses each part of the API for a VM with its own JIT.

use std::fs;
use std::process::Command;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_cranelift-vm");

/// Returns the standard output.
fn succeed(folder: &TempDir, options: &str, command: &[&str]) -> String {
    let mut process = Command::new(command[0]);
    process.args(&command[1..]).current_dir(folder).env("JITD", format!("socket=none,{options}"));
    let output = process.env("HOME", folder.path()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the log.
fn run(folder: &TempDir, options: &str) -> String {
    let printed = succeed(folder, &format!("log=log,{options}"), &[PROGRAM, "0.01"]);
    assert!(printed.starts_with("700000\n50000.0\n99980001.0\n"), "{printed}");
    let log = fs::read_to_string(folder.path().join("log")).unwrap();
    fs::remove_file(folder.path().join("log")).unwrap();
    log
}

#[test]
fn another_thread_invalidates_the_code_from_the_pool_while_it_runs() {
    let log = run(&TempDir::new().unwrap(), "");
    let lines = [
        "compile spin example.vm:21 (loop at line 24)",
        "invalidate spin example.vm:21 (loop at line 24): the flag was cleared",
        "deopt spin example.vm:24: invalidated",
    ];
    assert!(lines.map(|line| log.find(line).expect(&log)).is_sorted(), "{log}");
}

#[test]
fn a_guard_that_keeps_failing_is_reported_and_compiled_away() {
    let log = run(&TempDir::new().unwrap(), "sync");
    let (_, after) = log.split_once("deopt multiply example.vm:5: type").expect(&log);
    assert_eq!(after.matches("compile multiply example.vm:1 (loop").count(), 1, "{log}");
    assert!(log.contains("the back end has no powers, at example.vm:14"), "{log}");
}

#[test]
fn a_warm_start_inherits_the_profile_and_so_has_no_wrong_guess() {
    let folder = TempDir::new().unwrap();
    assert!(run(&folder, "sync,save-profile=saved").contains(": type"));
    let log = run(&folder, "sync,profile=saved");
    assert!(
        log.contains("inherit multiply")
            && log.contains("compile multiply")
            && !log.contains(": type"),
        "{log}"
    );
}

mod perf {
    use super::*;

    #[test]
    #[ignore = "needs perf; run `make test`"]
    fn it_names_the_code_that_is_invalidated() {
        let folder = TempDir::new().unwrap();
        let perf = |options, arguments: &str| {
            succeed(
                &folder,
                options,
                &Vec::from_iter(["perf"].into_iter().chain(arguments.split(' '))),
            )
        };
        perf(
            "jitdump=.,log=log",
            &format!("record -k mono -e cpu-clock:u -N -o recorded {PROGRAM} 0.3"),
        );
        assert!(
            fs::read_to_string(folder.path().join("log"))
                .unwrap()
                .contains("deopt spin example.vm:24: invalidated")
        );
        perf("", "inject --jit -i recorded -o injected");
        let names = perf("", "report -i injected --stdio --sort symbol");
        assert!(names.contains("spin example.vm:21 (loop at line 24)"), "{names}");
    }
}
