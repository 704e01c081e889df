//! `jitd top`

use crate::harness::*;
use jitd_proto::costs::State;
use jitd_proto::counters::state_slot;
use serde_json::json;
use std::sync::atomic::Ordering::Relaxed;

const LEAVE_ALTERNATE_SCREEN: &str = "\x1b[?1049l";

pub fn watch(folder: &Folder) -> Terminal {
    let mut command = folder.command(JITD);
    command.args(["top", "--socket"]).arg(folder.socket());
    Terminal::start(command)
}

#[test]
fn json_lists_running_processes_and_their_functions() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let top = || folder.jitd(&["top", "--json"]).json();
    let mut lua = Lua::start(&folder, "shop");
    lua.deopt();
    daemon.wait_for_total("jitd_agents", 1);
    let process = wait_for(|| {
        let process = top()["processes"][0].clone();
        let counts = column(&process["functions"], "deopts");
        let sum: u64 = counts.iter().map(|count| count.as_u64().unwrap()).sum();
        if process["deopts"] == sum { Ok(process) } else { Err(format!("{process:#}")) }
    });
    assert_eq!([&process["pid"], &process["service"]], [&json!(lua.pid()), &json!("shop")]);
    assert!(column(&process["functions"], "file").contains(&json!("sum.lua")));

    let stats = lua.exit();
    for name in ["compiles", "deopts", "osr_entries"] {
        assert_eq!(process[name], stats(name), "{name}");
    }
    eventually("the process leaves the list", || top() == json!({ "processes": [] }));
}

#[test]
fn a_pipe_gets_one_table() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let agent = FakeAgent::new("shop", "fake").of_release("1");
    let _peer = agent.connect(&folder);
    for (state, seconds) in
        [(State::Compiled, 6), (State::Gc, 2), (State::Deopt, 1), (State::Jit, 1)]
    {
        agent.page.slot(state_slot(state)).store(seconds * 1_000_000_000, Relaxed);
    }
    daemon.wait_for_total("jitd_agents", 1);
    let table = folder.jitd(&["top"]).text();
    let [headings, row] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    let cells: Vec<_> = headings.split_whitespace().zip(row.split_whitespace()).collect();
    let expected =
        [("SERVICE", "shop"), ("CPU", "10.0s"), ("COMPILED", "60%"), ("GC", "20%"), ("JIT", "20%")];
    assert_eq!(cells[1..6], expected);
    assert!(row.ends_with("  fake --serve"), "{table}");
}

#[test]
fn the_table_fits_80_columns() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let _lua = Lua::start(&folder, &format!("{},off", "long".repeat(30)));
    daemon.wait_for_total("jitd_agents", 1);
    let table = folder.jitd(&["top"]).text();
    assert_has(&table, &["longlong", "off", "jitd-lua -e"]);
    assert!(table.lines().all(|line| line.chars().count() <= 80), "{table}");
}

#[test]
fn the_live_view_follows_changes_and_keys() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    let mut terminal = watch(&folder);
    terminal.wait_to_show(&["0 attached"]);
    let (_agent, idle) = FakeAgent::attached(&folder, "idle");
    idle.send(&[function("sleepy")]);
    let mut lua = Lua::start(&folder, "shop");
    lua.deopt();
    terminal.wait_to_show(&["2 attached", &format!("Functions of {}", lua.pid()), "sum.lua:3"]);
    terminal.press("\x1b[B");
    terminal.wait_to_show(&["sleepy.lua:7"]);
    terminal.press("q");
    assert!(terminal.process.wait().success());
    eventually("the screen is restored", || terminal.output().contains(LEAVE_ALTERNATE_SCREEN));
}

#[test]
fn the_live_view_outlasts_a_restart_and_restores_the_screen_on_sigterm() {
    let folder = Folder::new();
    let mut daemon = Daemon::start(&folder, "");
    let mut terminal = watch(&folder);
    terminal.wait_to_show(&["0 attached"]);
    daemon.process.kill();
    terminal.wait_to_show(&["no daemon answers"]);
    let _daemon = Daemon::start(&folder, "");
    terminal.wait_to_show(&["0 attached"]);
    terminal.process.signal(Signal::TERM);
    terminal.process.wait();
    eventually("the screen is restored", || terminal.output().contains(LEAVE_ALTERNATE_SCREEN));
}

#[test]
fn the_live_view_ends_when_its_terminal_closes() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    let mut terminal = watch(&folder);
    terminal.wait_to_show(&["0 attached"]);
    let status = terminal.close().wait();
    assert!(matches!(status.code(), Some(0 | 1)), "{status}");
}
