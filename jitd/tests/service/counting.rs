//! Each event is counted once, whatever becomes of its process or its connection.

use crate::harness::*;
use jitd_proto::counters::Gauge;

#[test]
fn metrics_equal_the_process_s_own_stats() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 100");
    let mut lua = Lua::start(&folder, "shop");
    lua.deopt();
    assert_eq!(lua.evaluate("invalidate()"), "300");
    let running = daemon.wait_for_total("jitd_agents", 1);
    assert_eq!(running.values("jitd_agents", "service"), ["shop"]);
    assert_eq!(running.values("jitd_agents", "vm"), ["lua"]);
    let user = jitd_proto::user_name(rustix::process::geteuid().as_raw());
    assert_eq!(running.values("jitd_agents", "user"), [user]);
    assert!(
        (1..running.total("jitd_code_limit_bytes")).contains(&running.total("jitd_code_bytes"))
    );

    let stats = lua.exit();
    let metrics = daemon.wait_for_total("jitd_agents", 0);
    for name in ["compiles", "osr_entries", "deopts", "invalidations", "patches"] {
        assert!(stats(name) > 0, "the workload made no {name}");
        assert_eq!(metrics.total(&format!("jitd_{name}_total")), stats(name), "{name}");
    }
    for name in ["compile_failures", "call_entries", "dropped_events"] {
        assert_eq!(metrics.total(&format!("jitd_{name}_total")), stats(name), "{name}");
    }
    assert!(metrics.of("jitd_deopts_total", "reason", "type") > 0);
    assert_eq!(metrics.total("jitd_site_deopts_total"), stats("deopts"));
    let emitted = metrics.of("jitd_compile_duration_seconds_count", "phase", "emit");
    assert_eq!(emitted, stats("compiles"));
    assert!(metrics.total("jitd_patch_duration_seconds_count") > 0);
}

#[test]
fn processes_that_end_before_the_daemon_accepts_them_are_counted() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 100");
    let (mut compiles, mut deopts) = (0, 0);
    daemon.process.freeze();
    for _ in 0..5 {
        let mut lua = Lua::start(&folder, "cron");
        lua.deopt();
        let stats = lua.exit();
        (compiles, deopts) = (compiles + stats("compiles"), deopts + stats("deopts"));
    }
    daemon.process.signal(Signal::CONT);
    assert!(deopts >= 5);
    daemon.wait_for_total("jitd_compiles_total", compiles);
    daemon.wait_for_total("jitd_site_deopts_total", deopts);
    assert_eq!(daemon.wait_for_total("jitd_agents", 0).refusals("bad_message"), 0);
}

#[test]
fn a_killed_process_counts_as_much_as_one_that_exits() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let [mut killed, mut spared] = ["killed", "spared"].map(|name| Lua::start(&folder, name));
    daemon.wait_for_total("jitd_agents", 2);
    killed.deopt();
    killed.process.kill();
    spared.deopt();
    let stats = spared.exit();
    let metrics = daemon.wait_for_total("jitd_agents", 0);
    assert!(stats("deopts") > 0);
    assert_eq!(metrics.of("jitd_deopts_total", "service", "killed"), stats("deopts"));
    assert_eq!(metrics.of("jitd_compiles_total", "service", "killed"), stats("compiles"));
}

#[test]
fn no_counter_falls_when_a_process_exits_and_is_forgotten() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 100\nlimits.exited_processes = 0");
    let mut lua = Lua::start(&folder, "shop");
    lua.deopt();
    eventually("a site has a series", || daemon.metrics().total("jitd_site_deopts_total") > 0);
    let before = daemon.metrics();
    lua.process.kill();
    let after = daemon.wait_for_total("jitd_agents", 0);
    for (series, value) in &before.0 {
        if ["_total", "_bucket", "_sum", "_count"].iter().any(|end| series.0.ends_with(end)) {
            assert!(after.0[series] >= *value, "{series:?} fell");
        }
    }
    assert_eq!(after.total("jitd_code_bytes"), 0);
}

#[test]
fn counts_that_an_agent_takes_back_stay_counted() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 100");
    let (agent, peer) = FakeAgent::attached(&folder, "shop");
    agent.set_compiles(10);
    daemon.wait_for_total("jitd_compiles_total", 10);
    agent.set_compiles(3);
    assert_eq!(daemon.metrics().total("jitd_compiles_total"), 10);
    agent.set_compiles(11);
    assert_eq!(daemon.metrics().total("jitd_compiles_total"), 11);

    peer.send(&[site("f", 10), site("f", 3), site("f", 11)]);
    drop(peer);
    assert_eq!(daemon.wait_for_total("jitd_agents", 0).total("jitd_site_deopts_total"), 11);
}

#[test]
fn the_largest_counts_do_not_wrap_around() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 100");
    let agents = [(); 2].map(|()| FakeAgent::attached(&folder, "shop"));
    for (agent, peer) in &agents {
        for slot in 0..jitd_proto::counters::SLOTS {
            agent.page.slot(slot).store(1 << 63, std::sync::atomic::Ordering::Relaxed);
        }
        peer.send(&[site("f", 1 << 63)]);
    }
    for name in ["jitd_compiles_total", "jitd_code_bytes", "jitd_site_deopts_total"] {
        daemon.wait_for_total(name, u64::MAX);
    }
    assert_has(&folder.jitd(&["top", "--json"]).text(), &[&u64::MAX.to_string()]);
    assert_has(&folder.jitd(&["top"]).text(), &["17592186044416.0M"]);
    assert_has(&folder.jitd(&["deopts"]).text(), &[&u64::MAX.to_string()]);
}

#[test]
fn gauges_add_up_and_the_fullest_process_shows() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let _agents = [100, 0, 0].map(|bytes| {
        let (agent, peer) = FakeAgent::attached(&folder, "shop");
        agent.set_gauge(Gauge::CodeBytes, bytes);
        agent.set_gauge(Gauge::CodeLimit, 100);
        agent.set_gauge(Gauge::QueueLength, 2);
        peer
    });
    let metrics = daemon.wait_for_total("jitd_agents", 3);
    assert_eq!(metrics.total("jitd_compile_queue_length"), 6);
    assert_eq!(metrics.total("jitd_code_limit_bytes"), 300);
    assert_eq!(metrics.total("jitd_code_fullest_ratio"), 1);
}

#[test]
fn a_reconnect_counts_nothing_twice_and_loses_nothing() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 100");
    let (agent, peer) = FakeAgent::attached(&folder, "shop");
    agent.set_compiles(5);
    peer.send(&[site("f", 5)]);
    daemon.wait_for_total("jitd_site_deopts_total", 5);
    drop(peer);
    daemon.wait_for_total("jitd_agents", 0);

    agent.set_compiles(7);
    let peer = agent.connect(&folder);
    peer.send(&[site("f", 7)]);
    let metrics = daemon.wait_for_total("jitd_site_deopts_total", 7);
    assert_eq!([metrics.total("jitd_compiles_total"), metrics.total("jitd_agents")], [7, 1]);
}

#[test]
fn a_reconnect_of_a_forgotten_process_counts_nothing_twice() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "limits.exited_processes = 0");
    let (agent, peer) = FakeAgent::attached(&folder, "shop");
    agent.set_compiles(5);
    daemon.wait_for_total("jitd_compiles_total", 5);
    drop(peer);
    daemon.wait_for_total("jitd_agents", 0);
    let _peer = agent.connect(&folder);
    agent.set_compiles(6);
    assert_eq!(daemon.wait_for_total("jitd_agents", 1).total("jitd_compiles_total"), 6);
}

#[test]
fn a_new_connection_replaces_one_that_is_still_open() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let (agent, mut old) = FakeAgent::attached(&folder, "shop");
    agent.set_compiles(5);
    daemon.wait_for_total("jitd_compiles_total", 5);
    let _new = agent.connect(&folder);
    while old.receive().is_some() {}
    agent.set_compiles(6);
    let metrics = daemon.metrics();
    assert_eq!([metrics.total("jitd_compiles_total"), metrics.total("jitd_agents")], [6, 1]);
}

#[test]
fn a_process_that_was_idle_until_the_daemon_started_is_counted_in_full() {
    let folder = Folder::new();
    let program = "io.open('started', 'w'):close() io.read() for _ = 1, 99 do end";
    let mut command = folder.command(lua_binary());
    command.env("JITD", format!("{},socket={}", Lua::OPTIONS, folder.socket().display()));
    let mut lua = Running::start(command.args(["-e", program]).stdin(std::process::Stdio::piped()));
    eventually("the program has started", || folder.path("started").exists());
    let daemon = Daemon::start(&folder, "");
    drop(lua.0.stdin.take());
    assert!(lua.wait().success());
    daemon.wait_for_total("jitd_compiles_total", 1);
}
