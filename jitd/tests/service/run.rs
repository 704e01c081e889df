//! `jitd run`

use crate::harness::*;
use serde_json::{Value, json};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

const SIGNALS: [(Signal, &str); 4] =
    [(Signal::TERM, "TERM"), (Signal::INT, "INT"), (Signal::HUP, "HUP"), (Signal::USR1, "USR1")];
/// Ends the script by itself, should a failing test leave it behind.
const LINGER: &str = "while [ -e workload.lua ]; do sleep 0.05; done";

/// In the script, `$LUA` is a VM that runs the workload.
fn run_script(folder: &Folder, options: &[&str], script: &str) -> Command {
    folder.write("workload.lua", Lua::WORKLOAD);
    let mut command = folder.command(JITD);
    command.env("JITD", Lua::OPTIONS).env("LUA", lua_binary());
    command.arg("run").args(options).args(["--", "sh", "-c", script]);
    // SAFETY: between fork and exec, this only makes system calls.
    unsafe {
        command.pre_exec(|| {
            // The tests may be in the background, or under `nohup`.
            SIGNALS.iter().for_each(|(signal, _)| _ = libc::signal(signal.as_raw(), libc::SIG_DFL));
            Ok(())
        });
    }
    command
}

#[test]
fn the_streams_pass_through_and_the_report_goes_to_stderr() {
    let folder = Folder::new();
    let input = std::fs::File::open(folder.write("input", "deopt()\n")).unwrap();
    let script = r#"echo complaint >&2; "$LUA" workload.lua"#;
    let finished = finish(run_script(&folder, &[], script).stdin(input));
    assert_has(&finished.stderr, &["complaint\n", "jitd-lua", "sum.lua:3", "integer", "float"]);
    assert_eq!(finished.text(), "5050.5\n");
}

#[test]
fn json_covers_each_child_and_agrees_with_its_stats() {
    let folder = Folder::new();
    let script = r#"
        for _ in 1 2 3; do echo 'deopt()' | JITD="$JITD,stats=%p.json" "$LUA" workload.lua & done
        wait; exit 3"#;
    let finished = finish(&mut run_script(&folder, &["--json"], script));
    let report: Value = serde_json::from_str(&finished.stderr).unwrap();
    assert_eq!(finished.status.code(), Some(3));
    assert_eq!([&report["exit_code"], &report["signal"]], [&json!(3), &Value::Null]);
    assert_eq!(column(&report["processes"], "running"), [false; 3]);
    for process in report["processes"].as_array().unwrap() {
        let stats = std::fs::read(folder.path(&format!("{}.json", process["pid"]))).unwrap();
        let stats: Value = serde_json::from_slice(&stats).unwrap();
        for name in ["compiles", "deopts", "osr_entries"] {
            assert_eq!(process[name], stats[name], "{name}");
        }
    }
    let sum = |rows: &str, field| -> u64 {
        column(&report[rows], field).iter().map(|count| count.as_u64().unwrap()).sum()
    };
    assert_eq!(sum("sites", "count"), sum("processes", "deopts"));
    assert_eq!(report["sites"][0]["pids"].as_array().unwrap().len(), 3);
}

#[test]
fn a_program_that_exits_abruptly_still_reports_its_sites() {
    let folder = Folder::new();
    for (ending, code) in [("os.exit(5)", 5), ("error()", 1)] {
        let script = format!(r#"echo 'deopt(), {ending}' | "$LUA" workload.lua"#);
        let finished = finish(&mut run_script(&folder, &[], &script));
        assert_eq!(finished.status.code(), Some(code));
        assert_has(&finished.stderr, &["sum.lua:3"]);
    }
}

#[test]
fn the_private_daemon_replaces_the_one_in_the_environment_and_leaves_nothing() {
    let (folder, temporary) = (Folder::new(), Folder::new());
    let daemon = Daemon::start(&folder, "");
    let mut command = run_script(&folder, &["-o", "report"], r#""$LUA" workload.lua"#);
    command.env("JITD", format!("socket={},service=shop", folder.socket().display()));
    assert_eq!(finish(command.env("TMPDIR", temporary.path(""))).stderr, "");
    assert_has(&std::fs::read_to_string(folder.path("report")).unwrap(), &["shop"]);
    assert!(daemon.metrics().values("jitd_agents", "service").is_empty());
    assert_eq!(std::fs::read_dir(temporary.path("")).unwrap().count(), 0);
}

#[test]
fn a_child_that_outlives_the_command_is_not_waited_for() {
    let folder = Folder::new();
    let script = format!(
        r#"(echo 'io.open("started", "w")'; {LINGER}) | "$LUA" workload.lua &
        until [ -e started ]; do sleep 0.05; done"#
    );
    let finished = finish(&mut run_script(&folder, &[], &script));
    assert!(finished.status.success());
    assert_has(&finished.stderr, &["jitd-lua"]);
}

#[test]
fn a_command_with_no_vm_is_said_to_have_none() {
    let finished = finish(&mut run_script(&Folder::new(), &[], "exit 42"));
    assert_eq!(finished.status.code(), Some(42));
    assert_has(&finished.stderr, &["no process attached"]);
}

#[test]
fn a_command_that_cannot_run_has_the_shell_s_status() {
    let folder = Folder::new();
    folder.write("data", "");
    for (program, code) in [("./absent", 127), ("./data", 126)] {
        let finished = finish(folder.command(JITD).args(["run", "--", program]));
        assert_eq!(finished.status.code(), Some(code));
        assert_has(&finished.stderr, &["cannot run", program]);
    }
}

#[test]
fn death_by_a_signal_is_reported_and_passed_back() {
    let folder = Folder::new();
    for signal in [libc::SIGTERM, libc::SIGKILL, libc::SIGPIPE, libc::SIGIO, libc::SIGRTMAX()] {
        let finished = finish(&mut run_script(&folder, &["--json"], &format!("kill -{signal} $$")));
        assert_eq!(finished.status.signal(), Some(signal), "{finished:?}");
        assert_eq!(serde_json::from_str::<Value>(&finished.stderr).unwrap()["signal"], signal);
    }
}

#[test]
fn signals_are_passed_on() {
    for (signal, name) in SIGNALS {
        let folder = Folder::new();
        let script = format!("trap 'exit 9' {name}; : > started; {LINGER}");
        let mut run = Running::start(run_script(&folder, &[], &script).stderr(Stdio::null()));
        eventually("the command starts", || folder.path("started").exists());
        run.signal(signal);
        assert_eq!(run.wait().code(), Some(9), "{name}");
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let folder = Folder::new();
    let script = format!(r#"trap '' HUP; '{JITD}' run -- sh -c 'kill -HUP $$; echo alive'"#);
    assert_eq!(finish(folder.command("sh").args(["-c", &script])).text(), "alive\n");
}

#[test]
fn control_c_ends_the_command_and_still_reports() {
    let folder = Folder::new();
    let script =
        format!(r#"echo 'deopt()' | "$LUA" workload.lua; exec sh -c 'echo idle; {LINGER}'"#);
    let mut terminal = Terminal::start(run_script(&folder, &[], &script));
    terminal.wait_to_show(&["idle"]);
    terminal.press("\x03");
    terminal.wait_to_show(&["sum.lua:3"]);
    assert_eq!(terminal.process.wait().signal(), Some(libc::SIGINT));
}
