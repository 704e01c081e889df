//! Programs do not notice a daemon that is missing, dead or hung, and find the next one.

use crate::harness::*;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde_json::json;

/// `lua` has deopted once, before any daemon that now runs.
fn assert_is_found_without_a_burst(folder: &Folder, mut lua: Lua) {
    let daemon = Daemon::start(folder, "top_deopt_sites = 100");
    let known = wait_for(|| {
        // An idle process soon stops looking.
        assert_eq!(lua.evaluate("stir()"), "true");
        let process = folder.jitd(&["top", "--json"]).json()["processes"][0].clone();
        let sites = folder.jitd(&["deopts", "--json"]).json()["sites"].take();
        let has_all = process["functions"].is_array()
            && column(&process["functions"], "file").contains(&json!("sum.lua"))
            && column(&sites, "file").contains(&json!("sum.lua"));
        has_all.then_some(process).ok_or("its functions and sites were not sent again".into())
    });
    let metrics = daemon.metrics();
    for name in ["jitd_compiles_total", "jitd_deopts_total", "jitd_site_deopts_total"] {
        assert_eq!(metrics.total(name), 0, "{name} counts history");
    }

    lua.deopt();
    let stats = lua.exit();
    let since = |name| stats(name) - known[name].as_u64().unwrap();
    let metrics = daemon.wait_for_total("jitd_agents", 0);
    assert!((1..stats("deopts")).contains(&since("deopts")));
    assert_eq!(metrics.total("jitd_compiles_total"), since("compiles"));
    assert_eq!(metrics.total("jitd_deopts_total"), since("deopts"));
    assert_eq!(metrics.total("jitd_site_deopts_total"), since("deopts"));
}

#[test]
fn a_daemon_that_starts_later_is_found() {
    let folder = Folder::new();
    let mut lua = Lua::start(&folder, "shop");
    lua.deopt();
    assert_is_found_without_a_burst(&folder, lua);
}

#[test]
fn a_daemon_that_restarts_is_found() {
    for signal in [Signal::TERM, Signal::KILL] {
        let folder = Folder::new();
        let mut daemon = Daemon::start(&folder, "top_deopt_sites = 100");
        let mut lua = Lua::start(&folder, "shop");
        lua.deopt();
        eventually("a site is sent", || daemon.metrics().total("jitd_site_deopts_total") > 0);
        daemon.process.signal(signal);
        daemon.process.wait();
        assert_is_found_without_a_burst(&folder, lua);
    }
}

#[test]
fn a_running_loop_is_untouched_by_daemons_that_are_killed() {
    let folder = Folder::new();
    let mut lua = Lua::start(&folder, "shop");
    lua.begin("spin('done')");
    for _ in 0..2 {
        let mut daemon = Daemon::start(&folder, "");
        daemon.wait_for_total("jitd_agents", 1);
        daemon.process.kill();
    }
    folder.write("done", "");
    assert_eq!(lua.answer(), "true");
    lua.deopt();
    assert_eq!(lua.stderr(), "");
    assert!(lua.exit()("osr_entries") > 0);
}

#[test]
fn a_stopped_daemon_stalls_no_program_and_misses_no_count() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let mut lua = Lua::start(&folder, "shop");
    daemon.wait_for_total("jitd_agents", 1);
    daemon.process.freeze();
    assert_eq!(lua.evaluate("flood(2000)"), "10101000.0");
    let stats = lua.exit();
    assert!(stats("dropped_events") > 0, "the socket never filled up");

    daemon.process.signal(Signal::CONT);
    let metrics = daemon.wait_for_total("jitd_agents", 0);
    assert_eq!(metrics.total("jitd_deopts_total"), stats("deopts"));
    assert_eq!(metrics.total("jitd_dropped_events_total"), stats("dropped_events"));
    assert_eq!(metrics.refusals("bad_message"), 0);
}

#[test]
fn a_daemon_with_a_full_backlog_stalls_no_program() {
    let folder = Folder::new();
    let address = SocketAddrUnix::new(folder.socket()).unwrap();
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = || net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None).unwrap();
    let hung = socket();
    net::bind(&hung, &address).and_then(|()| net::listen(&hung, 1)).unwrap();
    while net::connect(socket(), &address).is_ok() {}

    let mut lua = Lua::start(&folder, "shop");
    lua.deopt();
    assert!(lua.exit()("compiles") > 0);
}

#[test]
fn a_process_that_has_stopped_looking_finds_a_daemon_when_it_runs_again() {
    let folder = Folder::new();
    let mut lua = Lua::start(&folder, "shop");
    lua.deopt();
    let threads = format!("/proc/{}/task", lua.pid());
    eventually("its link ends", || std::fs::read_dir(&threads).unwrap().count() == 1);
    assert_is_found_without_a_burst(&folder, lua);
}
