//! `jitd top`

use crate::harness::*;
use serde_json::json;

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
    let (agent, _peer) = FakeAgent::attached(&folder, "shop");
    agent.set_compiles(4321);
    daemon.wait_for_total("jitd_agents", 1);
    let table = folder.jitd(&["top"]).text();
    let [headings, row] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    let cells: Vec<_> = headings.split_whitespace().zip(row.split_whitespace()).collect();
    assert!(cells.contains(&("SERVICE", "shop")) && cells.contains(&("COMPILES", "4321")));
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
