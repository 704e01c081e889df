//! Telling what the JIT gains: `jitd set on`, `--service`, the option `release`, and `jitd run --compare`.

use crate::harness::*;
use serde_json::Value;

fn start_with(folder: &Folder, options: &str) -> Lua {
    Lua::start(folder, &format!("shop,{options}"))
}

/// Works until the process has entered compiled code again.
fn assert_compiles(daemon: &Daemon, lua: &mut Lua) {
    let entries = || daemon.metrics().total("jitd_osr_entries_total");
    let before = entries();
    eventually("code is entered", || lua.evaluate("burn(0.01)") == "true" && entries() > before);
}

#[test]
fn a_process_can_be_switched_off_and_on_again_and_again() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let mut lua = start_with(&folder, "release=v2");
    let pid = lua.pid().to_string();
    for _ in 0..2 {
        assert_compiles(&daemon, &mut lua);
        folder.jitd(&["set", &pid, "off"]).text();
        lua.evaluate("burn(0.01)");
        let metrics = daemon.metrics();
        assert_eq!(["off", "on"].map(|it| metrics.of("jitd_processes", "jit", it)), [1, 0]);
        lua.evaluate("burn(0.01)");
        assert_eq!(
            daemon.metrics().total("jitd_osr_entries_total"),
            metrics.total("jitd_osr_entries_total")
        );
        folder.jitd(&["set", &pid, "on"]).text();
    }
    assert_compiles(&daemon, &mut lua);
    let metrics = daemon.metrics();
    assert_eq!(metrics.values("jitd_processes", "release"), ["v2", "v2"]);
    assert_eq!(metrics.values("jitd_compiles_total", "service"), ["shop"]);
}

#[test]
fn a_service_that_started_with_the_jit_off_can_be_switched_on() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let mut shop = [(); 2].map(|()| start_with(&folder, "off"));
    let _other = Lua::start(&folder, "mail,off");
    assert_eq!(shop[0].evaluate("burn(0.05)"), "true");
    assert_eq!(daemon.wait_for_total("jitd_agents", 3).total("jitd_compiles_total"), 0);

    let answer = folder.jitd(&["set", "--service", "shop", "on", "--json"]).json();
    assert_eq!(answer["pids"].as_array().unwrap().len(), 2);
    assert_eq!(daemon.metrics().of("jitd_processes", "jit", "off"), 1);
    shop.iter_mut().for_each(|lua| assert_compiles(&daemon, lua));
}

#[test]
fn what_cannot_be_switched_is_named() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let _old = FakeAgent::attached(&folder, "shop");
    daemon.wait_for_total("jitd_agents", 1);
    let pid = std::process::id().to_string();
    folder.jitd(&["set", &pid, "on"]).assert_fails_with(&["too old"]);
    folder.jitd(&["set", "--service", "shop", "on"]).assert_fails_with(&["1 of 1", "too old"]);
    folder.jitd(&["set", "--service", "mail", "on"]).assert_fails_with(&["service \"mail\""]);
    folder.jitd(&["set", &pid, "on,off"]).assert_fails_with(&["either"]);
    folder.jitd(&["set", "on"]).assert_fails_with(&["PID", "--service"]);
}

fn compare(folder: &Folder, options: &str, program: &str) -> Finished {
    let mut command = folder.command(JITD);
    command.env("JITD", options).args(["run", "--compare", "--runs", "3", "--json"]);
    finish(command.arg(lua_binary()).args(["-e", program]))
}

#[test]
fn compare_takes_turns_and_measures_each_side() {
    let folder = Folder::new();
    // The program makes the difference itself, so that the test does not depend on speed.
    let program = "local off = require('jitd').options().off
        io.open('turns', 'a'):write(off and '-' or '+'):close()
        if off then kept = ('x'):rep(64 << 20) repeat until os.clock() > 0.3 end";
    let report: Value = compare(&folder, "socket=none", program).stderr.parse().unwrap();
    assert_eq!(std::fs::read_to_string(folder.path("turns")).unwrap(), "+-++--+");
    for (measure, least) in [("cpu_seconds", 0.3), ("peak_memory_bytes", 64e6)] {
        let [off, ratio] = ["off", "ratio"].map(|name| report[measure][name].as_f64().unwrap());
        let [low, high] = [0, 1].map(|end| report[measure]["interval"][end].as_f64().unwrap());
        assert!(off >= least && ratio < 0.5 && (low..=high).contains(&ratio), "{report}");
    }
}

#[test]
fn compare_keeps_its_runs_from_the_daemon() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let options = format!("sync,socket={}", folder.socket().display());
    let program = "for i = 1, 1e6 do end";
    compare(&folder, &options, program).text();
    assert_eq!(daemon.metrics().total("jitd_compiles_total"), 0);
    finish(folder.command(lua_binary()).env("JITD", &options).args(["-e", program])).text();
    eventually("a plain run is counted", || daemon.metrics().total("jitd_compiles_total") > 0);
}

#[test]
fn compare_refuses_what_it_cannot_measure() {
    let folder = Folder::new();
    compare(&folder, "socket=none", "os.exit(3)").assert_fails_with(&["fails", "3"]);
    compare(&folder, "socket=none, OFF", "").assert_fails_with(&["JITD has `off`"]);
    finish(folder.command(JITD).args(["run", "--compare", "true"]))
        .assert_fails_with(&["no process attached"]);
}
