//! Ctrl-C reaches compiled code.

use crate::harness::{JITD_LUA, Process};

fn interrupt(case: &str) {
    let mut process = Process::start(JITD_LUA, "sync", &["interrupt.lua", case]);
    process.wait_for_output("spinning");
    process.wait_for_cpu_time();
    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(process.id() as libc::pid_t, libc::SIGINT) }, 0);
    let run = process.finish();
    run.check(run.status.code() == Some(1), "the exit code is not 1");
    run.check(run.stderr.contains("interrupted!"), "the error is not the interrupt");
    run.assert_compiled("interrupt.lua");
    // Only running compiled code logs a deopt.
    run.check(
        run.events_after_mark("deopt").any(|line| line.ends_with(": interrupt")),
        "the loop was interpreted",
    );
}

#[test]
fn ctrl_c_stops_a_compiled_loop() {
    interrupt("loop");
}

#[test]
fn ctrl_c_stops_a_compiled_cycle_of_tail_calls() {
    interrupt("tail_calls");
}
