//! `jitd set`

use crate::harness::*;
use serde_json::json;

fn start(folder: &Folder) -> (Daemon, Lua, String) {
    let daemon = Daemon::start(folder, "");
    let lua = Lua::start(folder, "shop");
    daemon.wait_for_total("jitd_agents", 1);
    let pid = lua.pid().to_string();
    (daemon, lua, pid)
}

fn assert_off_stops(expression: &str, release: impl FnOnce(&Folder, &mut Lua)) {
    let folder = Folder::new();
    let (daemon, mut lua, pid) = start(&folder);
    let entries = || {
        let metrics = daemon.metrics();
        metrics.total("jitd_osr_entries_total") + metrics.total("jitd_call_entries_total")
    };
    let before = entries();
    lua.begin(expression);
    // Once the recompiles have converged, the loop is entered and stays in compiled code.
    let mut seen = [before; 20];
    eventually("the loop stays compiled", || {
        seen.rotate_left(1);
        seen[0] = entries();
        seen[0] > before && seen.iter().all(|&count| count == seen[0])
    });
    let invalidated = || daemon.metrics().of("jitd_deopts_total", "reason", "invalidated");
    assert_eq!(invalidated(), 0);

    assert_has(&folder.jitd(&["set", &pid, "off"]).text(), &[&pid, "off"]);
    eventually("the running frame leaves at a patchpoint", || invalidated() > 0);
    let (compiles, entered) = (daemon.metrics().total("jitd_compiles_total"), entries());
    release(&folder, &mut lua);
    assert_eq!(entries(), entered);
    assert_eq!(daemon.metrics().total("jitd_compiles_total"), compiles);
}

#[test]
fn off_sends_a_running_loop_to_the_interpreter_with_its_locals() {
    assert_off_stops("spin('done')", |folder, lua| {
        folder.write("done", "");
        assert_eq!(lua.answer(), "true");
        lua.deopt();
    });
}

#[test]
fn off_reaches_a_loop_that_calls_nothing() {
    assert_off_stops("load('local n = 0 while true do n = n + 1 end')()", |_, _| {});
}

#[test]
fn perf_map_names_code_from_before_and_after() {
    let folder = Folder::new();
    let (_daemon, mut lua, pid) = start(&folder);
    let map = tempfile::TempPath::try_from_path(format!("/tmp/perf-{pid}.map")).unwrap();
    lua.evaluate("(function() kept = load('for _ = 1, 99 do end', '@before.lua') kept() end)()");
    folder.jitd(&["set", &pid, "perf-map"]).text();
    lua.evaluate("deopt('after.lua')");
    for file in ["before.lua", "after.lua"] {
        wait_for_line(|| std::fs::read_to_string(&map).unwrap_or_default(), &[file]);
    }
}

#[test]
fn log_starts_on_the_stderr_of_that_process_only() {
    let folder = Folder::new();
    let (_daemon, mut lua, pid) = start(&folder);
    let mut other = Lua::start(&folder, "shop");
    lua.deopt();
    assert_eq!(lua.stderr(), "");
    let answer = folder.jitd(&["set", &pid, "log", "--json"]).json();
    assert_eq!(answer, json!({ "pid": lua.pid(), "switches": ["log"] }));
    lua.deopt();
    other.deopt();
    assert_has(&lua.stderr(), &["compile", "deopt", "sum.lua:3"]);
    assert_eq!(other.stderr(), "");
}

#[test]
fn a_path_or_another_option_is_refused_and_changes_nothing() {
    let folder = Folder::new();
    let (_daemon, _lua, pid) = start(&folder);
    for options in ["log=planted", "off,perf-map=planted", "dump=planted", "threshold=5", ""] {
        folder.jitd(&["set", &pid, options]).assert_fails_with(&["no value or path"]);
    }
    assert_eq!(folder.jitd(&["top", "--json"]).json()["processes"][0]["switches"], json!([]));
    assert!(!folder.path("planted").exists());
}

#[test]
fn a_process_that_is_not_attached_is_named() {
    let folder = Folder::new();
    let (daemon, mut lua, pid) = start(&folder);
    lua.process.kill();
    daemon.wait_for_total("jitd_agents", 0);
    for pid in [&pid, "0"] {
        folder.jitd(&["set", pid, "off"]).assert_fails_with(&[&format!("PID {pid} ")]);
    }
}

#[test]
fn a_stopped_process_obeys_when_it_runs_again() {
    let folder = Folder::new();
    let (_daemon, lua, pid) = start(&folder);
    lua.process.freeze();
    folder.jitd(&["set", &pid, "off,log"]).assert_fails_with(&["has not answered"]);
    lua.process.signal(Signal::CONT);
    eventually("it obeys", || {
        folder.jitd(&["top", "--json"]).json()["processes"][0]["switches"] == json!(["off", "log"])
    });
}

#[test]
fn a_process_that_exits_instead_of_obeying_is_not_promised_to_obey() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let (_agent, mut peer) = FakeAgent::attached(&folder, "shop");
    daemon.wait_for_total("jitd_agents", 1);
    std::thread::scope(|scope| {
        scope.spawn(move || while let Some(jitd_proto::Message::Welcome(_)) = peer.receive() {});
        let pid = std::process::id().to_string();
        folder.jitd(&["set", &pid, "off"]).assert_fails_with(&["exited"]);
    });
}

/// Turns the log on in a process that `redirection` has given another stderr, and has it log much.
fn log_with_stderr(folder: &Folder, redirection: &str, first: &str) {
    let daemon = Daemon::start(folder, "");
    let mut shell = folder.command("bash");
    shell.args(["-c", &format!(r#"exec "$0" "$@" {redirection}"#)]).arg(lua_binary());
    let mut lua = Lua::spawn(shell, folder, "shop");
    lua.evaluate(first);
    daemon.wait_for_total("jitd_agents", 1);
    folder.jitd(&["set", &lua.pid().to_string(), "log"]).text();
    let compile_much = "(function() for _ = 1, 500 do \
        kept = { kept, load('for _ = 1, 99 do end', '@' .. ('x'):rep(250)) } kept[2]() end return 1 end)()";
    assert_eq!(lua.evaluate(compile_much), "1");
    assert!(lua.exit()("compiles") >= 500);
}

#[test]
fn log_neither_kills_nor_stalls_a_process_whose_stderr_is_not_read() {
    log_with_stderr(&Folder::new(), "2> >(:)", "1");
    log_with_stderr(&Folder::new(), "2> >(exec tail --pid=$$ -f /dev/null)", "1");
}

#[test]
fn log_never_writes_to_a_file_that_took_the_place_of_stderr() {
    let folder = Folder::new();
    log_with_stderr(&folder, "2>&-", "(function() data = io.open('data', 'w') end)()");
    assert_eq!(std::fs::read_to_string(folder.path("data")).unwrap(), "");
}
