//! Stock LuaJIT with the installed module.

use crate::installed::Installed;
use crate::programs::{JITD, repository, succeed};
use serde_json::Value;
use std::fs;
use std::process::Command;

/// Has `command`, which is `luajit` or runs it, take a script of this folder.
pub fn with_module<'a>(
    command: &'a mut Command,
    installed: &Installed,
    script: &str,
) -> &'a mut Command {
    let mut path = installed.path("share/lua/5.1/?.lua;").into_os_string();
    path.push(std::env::var_os("LUAJIT_PATH").unwrap_or(";".into()));
    command.env("LUA_PATH", path).current_dir(repository().join("jitd/tests/operations"));
    command.args(["-ljitd", script])
}

#[test]
#[ignore = "needs LuaJIT; run `make test`"]
fn the_log_has_traces_aborts_exits_and_flushes() {
    let (installed, mut luajit) = (Installed::new(), Command::new("luajit"));
    with_module(&mut luajit, &installed, "traces.lua").arg("1000");
    let printed = succeed(luajit.env("JITD", "log,socket=none"));
    for line in [
        "500510\t1000\n",
        "compile sum traces.lua:1 (trace 1 at line 3)",
        "deopt sum traces.lua:3: guard",
        "at line 14): NYI: bytecode FNEW, at traces.lua:15",
        "invalidate sum traces.lua:1 (trace 1 at line 3): all traces were flushed",
    ] {
        assert!(printed.contains(line), "{line}\n{printed}");
    }
    assert_eq!(succeed(luajit.env("JITD", "off,log,socket=none")), "500510\t1000\n");
}

#[test]
#[ignore = "needs LuaJIT; run `make test`"]
fn a_storm_of_traces_is_sampled_throughout_unless_all_are_asked_for() {
    let installed = Installed::new();
    let compiles_and_loops = |setting| {
        let mut luajit = Command::new("luajit");
        with_module(&mut luajit, &installed, "flushes.lua").env("JITD_LUAJIT", setting);
        let printed = succeed(luajit.env("JITD", "log,log-repeats,socket=none"));
        let loops = printed.lines().find_map(|line| line.parse::<usize>().ok()).unwrap();
        (printed.matches("jitd: compile ").count(), loops)
    };
    let (compiles, loops) = compiles_and_loops("");
    assert!((150..=310).contains(&compiles) && loops > 620, "{compiles} of {loops}");
    let (compiles, loops) = compiles_and_loops("all");
    assert!(compiles >= loops * 9 / 10, "{compiles} of {loops}");
}

#[test]
#[ignore = "needs LuaJIT; run `make test`"]
fn generators_and_sandboxes_run_as_without_the_module() {
    let (installed, mut luajit) = (Installed::new(), Command::new("luajit"));
    with_module(&mut luajit, &installed, "generators.lua").env("JITD_LUAJIT", "all");
    assert_eq!(succeed(luajit.env("JITD", "socket=none")), "1010000\n");
    assert!(succeed(luajit.env("JITD", "log,socket=none")).contains(": guard"));
}

/// The share of the samples whose stacks have this frame.
fn profile(script: &str, argument: &str, frame: &str) -> f64 {
    let (installed, mut run) = (Installed::new(), Command::new(JITD));
    let files = installed.path("profile");
    run.args(["run", "--profile", "-F", "999", "--files"]).arg(&files).args(["--", "luajit"]);
    succeed(with_module(&mut run, &installed, script).arg(argument));
    let folded = fs::read_to_string(files.with_extension("folded")).unwrap();
    let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    let sum =
        |wanted: &str| folded.lines().filter(|it| it.contains(wanted)).map(count).sum::<f64>();
    sum(frame) / sum("")
}

#[test]
#[ignore = "needs LuaJIT and perf events; run `make test`"]
fn perf_events_find_the_time_in_a_trace() {
    let share = profile("traces.lua", "5e8", "sum traces.lua");
    assert!(share > 0.8, "{share}");
}

#[test]
#[ignore = "needs LuaJIT and perf events; run `make test`"]
fn perf_events_find_the_code_in_a_perf_map_of_the_process() {
    let share = profile("own_perf_map.lua", "", "the <own> loop");
    assert!(share > 0.8, "{share}");
}

/// The count at a site in the JSON of `jitd deopts`.
pub fn count_at(report: &Value, line: u32, reason: &str) -> Option<u64> {
    let is_wanted = |site: &&Value| {
        site["file"] == "traces.lua" && site["line"] == line && site["reason"] == reason
    };
    report["sites"].as_array()?.iter().find(is_wanted)?["count"].as_u64()
}
