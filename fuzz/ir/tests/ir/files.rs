//! Each file in `tests/files` runs on the interpreter, after each pass, and as machine code.

use jitd_compiler::skipped::optional_passes;
use jitd_fuzz_ir::{Case, Coverage, check, check_passes};

fn files() -> impl Iterator<Item = (String, Case)> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files")).unwrap();
    folder.map(|entry| {
        let path = entry.unwrap().path();
        let (name, text) = (path.display().to_string(), std::fs::read_to_string(path).unwrap());
        let case: Case = text.parse().unwrap_or_else(|error| panic!("{name}: {error}"));
        let expects = !case.runs.is_empty() && case.runs.iter().all(|run| run.expected.is_some());
        assert!(expects, "{name} needs runs, each with `=>`");
        (name, case)
    })
}

fn check_all(files: impl Iterator<Item = (String, Case)>) -> Coverage {
    let mut coverage = Coverage::default();
    let failures = files.filter_map(|(name, case)| {
        let outcome = check(&case, &mut coverage).and_then(|()| check_passes(&case, &mut coverage));
        outcome.err().map(|failure| format!("{name}: {failure}\n"))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
    coverage
}

#[test]
fn each_file_gives_what_it_expects_and_every_op_has_one() {
    assert_eq!(check_all(files()).ops_never_executed(), []);
}

#[test]
fn each_file_gives_the_same_without_the_optional_passes() {
    check_all(files().map(|(name, mut case)| {
        optional_passes().for_each(|pass| case.skipped.insert(pass).unwrap());
        (name, case)
    }));
}
