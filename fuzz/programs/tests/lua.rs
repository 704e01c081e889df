//! A short campaign on the `jitd-lua` beside the fuzzer, which `cargo test --workspace` builds.

use jitd_fuzz_programs::{Campaign, Lua, Size, Subjects, WRONG_PROFILE};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

fn jitd_lua() -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_jitd-fuzz-lua")).with_file_name("jitd-lua");
    assert!(path.exists(), "{} is missing; run `cargo build -p jitd-lua`", path.display());
    path
}

fn campaign(lua: PathBuf, count: u64, output: &Path) -> Campaign {
    Campaign {
        subjects: Subjects {
            language: &Lua,
            tested: lua,
            reference: jitd_lua(),
            cpu_time: Duration::from_secs(5),
        },
        seed: 0,
        count,
        batch: 1,
        size: Size::Large,
        jobs: 2,
        extra_options: Vec::new(),
        max_failures: 1,
        shrink_time: Duration::from_secs(120),
        output: output.into(),
    }
}

#[test]
fn programs_that_get_hot_and_change_print_what_the_interpreter_prints() {
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lua-failures");
    let summary = campaign(jitd_lua(), 350, &output).run().unwrap();
    println!("{summary}");
    assert!(summary.failures.is_empty());
    assert!(summary.with_real_exit * 100 >= summary.programs * 90);
    assert!(summary.with_invalidated_frame * 100 >= summary.programs * 25);
    assert!(summary.finished_rounds * 100 >= summary.rounds * 85 && summary.rounds > 0);
    for feature in ["forks", "threads", "memory-limits", "backtraces"] {
        assert!(summary.with_feature[feature] * 100 >= summary.programs * 5, "{feature}");
    }
}

#[test]
fn wrong_profiles_change_no_output() {
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lua-failures");
    let extra_options = vec![WRONG_PROFILE.into()];
    let summary = Campaign { extra_options, ..campaign(jitd_lua(), 50, &output) }.run().unwrap();
    println!("{summary}");
    assert!(summary.failures.is_empty());
    assert!(summary.with_saved_profile * 100 >= summary.programs * 90);
    assert!(summary.with_real_exit * 100 >= summary.programs * 75);
}

/// A campaign on a Lua that does what the shell script does.
fn campaign_on_script(folder: &TempDir, script: &str, count: u64) -> Campaign {
    let lua = folder.path().join("faulty-lua");
    // If this process wrote it, another thread's child could still hold it open when it is run.
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
    assert!(
        Command::new("sh").args(["-c", write]).arg(&lua).arg(script).status().unwrap().success()
    );
    Campaign { jobs: 1, size: Size::Small, ..campaign(lua, count, folder.path()) }
}

#[test]
fn faults_are_found_shrunk_and_reproduced() {
    let folder = TempDir::new().unwrap();
    for (script, kind) in [
        ("kill -SEGV $$", "Crash"),
        ("while :; do :; done", "Hang"),
        ("echo 'jitd: cannot compile f: the compiler panicked' >&2", "Complaint"),
    ] {
        let mut campaign = campaign_on_script(&folder, script, 1);
        (campaign.shrink_time, campaign.subjects.cpu_time) =
            (Duration::ZERO, Duration::from_secs(1));
        let failures = campaign.run().unwrap().failures;
        assert!(failures[0].contains(&format!(": {kind}: ")), "{failures:?}");
    }

    let wrong_absolute = format!("JITD=off exec {:?} -e 'math.abs = math.exp' \"$@\"", jitd_lua());
    let failures = campaign_on_script(&folder, &wrong_absolute, 700).run().unwrap().failures;
    let report = &failures[0];
    assert!(report.contains(",sync: Mismatch: ") && report.contains("math.abs("), "{report}");
    assert!(report.lines().count() < 25, "{report}");
    let command = report.lines().last().unwrap();
    let reproduced = Command::new("sh").args(["-c", command]).output().unwrap();
    assert!(!reproduced.status.success() && reproduced.stdout.contains(&b'>'), "{reproduced:?}");
}
