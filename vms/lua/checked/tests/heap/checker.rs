//! The checked Lua collects as often as it claims, and reports each kind of damage.

use crate::run::Run;
use std::os::unix::process::ExitStatusExt;

#[test]
fn damage_aborts_the_program_with_a_report() {
    for (collect, case, report) in [
        ("generational", "missed_barrier", "missed barrier, old to young: element of table"),
        ("incremental", "missed_barrier", "missed barrier, black to white: element of table"),
        ("generational", "freed_slot", "freed object: slot of thread"),
        ("incremental", "freed_slot", "freed object: slot of thread"),
        ("generational", "bad_tag", "bad tag: element of table"),
        ("generational", "bad_frame", "pc outside its function: frame of thread"),
        ("generational", "overrun", "a block of 16 bytes was written past its end"),
        ("generational", "write_after_free", "a block of 64 bytes was written after it was freed"),
    ] {
        let run = Run::new(collect, "off", &["damage.lua", case]);
        run.check(run.status.signal() == Some(libc::SIGABRT), "the program did not abort");
        run.check(run.stderr.starts_with(&format!("heap check: {report}")), report);
    }
}

#[test]
fn the_assertions_of_lua_are_on() {
    let run = Run::new("generational", "off", &["damage.lua", "broken_assertion"]);
    run.check(run.stderr.contains("lua_settop: Assertion"), "no assertion failed");
}

#[test]
fn each_turn_of_a_compiled_loop_that_allocates_collects() {
    for collect in
        ["generational", "incremental", "generational,emergency", "incremental,emergency"]
    {
        let run = Run::new(collect, "sync,threshold=2", &["pace.lua"]).succeeded();
        run.assert_ran_compiled_code();
        let counts: Vec<u32> = run.stdout.split_whitespace().map(|n| n.parse().unwrap()).collect();
        let [_, minors, .., emergencies] = counts[..] else { panic!() };
        let steps: Vec<u32> = counts.iter().copied().step_by(3).collect();
        run.check(steps.len() == 6 && steps.iter().all(|&n| n >= 1000), "a turn did not collect");
        let is_generational = collect.starts_with("generational");
        run.check(if is_generational { minors > 900 } else { minors == 0 }, "the mode is wrong");
        let has_emergencies = collect.ends_with("emergency");
        run.check(if has_emergencies { emergencies >= 900 } else { emergencies == 0 }, collect);
        run.check(run.log.contains(": memory\n") == has_emergencies, "routines fail wrongly");
        run.check(run.log.matches(": collect\n").count() < 300, "paused code did not go on");
    }
}

#[test]
fn an_unknown_mode_is_refused() {
    let run = Run::new("often", "off", &[]);
    run.check(run.status.code() == Some(1), "the program ran");
    run.check(
        run.stderr.starts_with("JITD_COLLECT: unknown mode \"often\""),
        "no reason was given",
    );
}
