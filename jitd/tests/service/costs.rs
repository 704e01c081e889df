//! CPU time by state, memory by kind, and the processes whose JIT is inactive.

use crate::harness::*;
use jitd_proto::Message;
use jitd_proto::costs::State;
use jitd_proto::counters::state_slot;
use jitd_proto::message::{Finding, FindingReport, OBSTACLE, Place};
use serde_json::Value;
use std::sync::atomic::Ordering::Relaxed;

const STATES: [&str; 5] = ["compiled", "interpreted", "gc", "deopt", "jit"];
const SCRAPER: &str = "X-Prometheus-Scrape-Timeout-Seconds: 10\r\n";

fn stats_of_phases(options: &str) -> (Vec<f64>, Value) {
    let folder = Folder::new();
    let mut command = folder.command(lua_binary());
    command.env("JITD", format!("socket=none,stats=stats,{options}"));
    let printed = finish(command.arg(folder.write("phases.lua", PHASES)).arg("0.5")).text();
    let stats = std::fs::read_to_string(folder.path("stats")).unwrap().parse().unwrap();
    (printed.lines().map(|it| it.parse().unwrap()).collect(), stats)
}

fn seconds_in(stats: &Value, state: &str) -> f64 {
    stats[format!("cpu_{state}_us")].as_f64().unwrap() / 1e6
}

#[test]
fn each_phase_of_a_program_is_counted_in_its_own_state() {
    let (phases, stats) = stats_of_phases("");
    for (state, seconds) in STATES.into_iter().zip(&phases) {
        assert!((seconds_in(&stats, state) - seconds).abs() < 0.15, "{state}: {phases:?} {stats}");
    }
    let all: f64 = STATES.iter().map(|state| seconds_in(&stats, state)).sum();
    assert!((0.0..0.2).contains(&(all - phases.iter().sum::<f64>())), "{phases:?} {stats}");
    assert!(
        seconds_in(&stats, "jit") > 0.0
            && stats["peak_memory_bytes"].as_u64() > stats["peak_code_bytes"].as_u64()
    );
}

#[test]
fn with_the_jit_off_the_collector_is_still_told_apart() {
    let (phases, stats) = stats_of_phases("off");
    assert_eq!(seconds_in(&stats, "compiled"), 0.0);
    assert!((seconds_in(&stats, "gc") - phases[2]).abs() < 0.15, "{phases:?} {stats}");
}

fn assert_a_waiting_service_is_compiled() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    let mut lua = Lua::start(&folder, "shop");
    // The harness waits for 10 ms after each request. Equal requests would fall in step with the kernel's ticks.
    for _ in 0..300 {
        lua.evaluate("burn(0.001 + 0.003 * math.random())");
    }
    let stats = lua.exit();
    let [compiled, interpreted] = ["cpu_compiled_us", "cpu_interpreted_us"].map(stats);
    assert!(compiled > 2 * interpreted, "{compiled} {interpreted}");
}

#[test]
fn a_service_that_mostly_waits_is_counted_by_what_it_does_when_it_runs() {
    assert_a_waiting_service_is_compiled();
}

#[test]
fn so_it_is_under_a_filter_that_kills_for_reading_a_processs_memory() {
    forbidding(
        libc::SYS_process_vm_readv,
        SeccompAction::KillProcess,
        assert_a_waiting_service_is_compiled,
    );
}

#[test]
fn a_loop_that_never_ticks_shows_even_after_the_agents_threads_have_ended() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let mut lua = Lua::start(&folder, "shop");
    lua.begin("load('local n = 0 for i = 1, math.huge do n = n + 1 if n == 1e6 then io.read() end end')()");
    let has_meter = || {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", lua.pid())).unwrap().flatten();
        tasks
            .filter_map(|task| std::fs::read(task.path().join("comm")).ok())
            .any(|name| name == b"jitd-meter\n")
    };
    eventually("the meter starts", has_meter);
    eventually("the meter ends", || !has_meter());
    lua.begin("");
    eventually("its time shows", || {
        daemon.metrics().of("jitd_cpu_seconds_total", "state", "compiled") >= 1
    });
    let metrics = daemon.metrics();
    for kind in ["code", "exit_tables", "profiles", "heap"] {
        assert!(metrics.of("jitd_memory_bytes", "kind", kind) > 0, "{kind}");
    }
    let code = ["code", "exit_tables"].map(|kind| metrics.of("jitd_memory_bytes", "kind", kind));
    assert_eq!(code[0] + code[1], metrics.total("jitd_code_bytes"));
}

fn set_seconds(agent: &FakeAgent, seconds: u64) {
    agent.page.slot(state_slot(State::Compiled)).store(seconds * 1_000_000_000, Relaxed);
}

#[test]
fn prometheus_gets_a_new_series_as_zero_first_and_other_readers_do_not() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let scrape = || Metrics::parse(&daemon.request("GET /metrics", SCRAPER).body);
    let totals =
        |it: Metrics| ["jitd_cpu_seconds_total", "jitd_compiles_total"].map(|name| it.total(name));
    for (release, before, after) in [("1", [0, 0], [7, 3]), ("2", [7, 3], [14, 6])] {
        let agent = FakeAgent::new("cron", "fake").of_release(release);
        let peer = agent.connect(&folder);
        set_seconds(&agent, 7);
        agent.set_compiles(3);
        drop(peer);
        assert_eq!(totals(daemon.wait_for_total("jitd_compiles_total", after[1])), after);
        let first = scrape();
        assert!(first.values("jitd_cpu_seconds_total", "release").contains(&release));
        assert_eq!([totals(first), totals(scrape())], [before, after]);
    }
}

#[test]
fn releases_past_the_limit_share_a_label_and_lose_no_time() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let _running = Vec::from_iter((0..40).map(|release| {
        let agent = FakeAgent::new("shop", "fake").of_release(&release.to_string());
        let peer = agent.connect(&folder);
        set_seconds(&agent, 1);
        peer
    }));
    let metrics = daemon.wait_for_total("jitd_cpu_seconds_total", 40);
    assert_eq!(metrics.values("jitd_processes", "release").len(), 17);
    assert_eq!(
        [metrics.of("jitd_processes", "release", "(other)"), metrics.total("jitd_agents")],
        [24, 40]
    );
}

#[test]
fn an_obstacle_counts_until_it_lapses() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let (agent, peer) = FakeAgent::attached(&folder, "shop");
    let finding =
        Finding { place: Place::new("hook", "", 0), topic: OBSTACLE.into(), ..Finding::default() };
    peer.send(&[Message::Finding(FindingReport { finding, count: 3 })]);
    assert_eq!(
        daemon
            .wait_for_total("jitd_inactive_processes", 1)
            .values("jitd_inactive_processes", "reason"),
        ["hook"]
    );
    assert_has(&folder.jitd(&["top"]).text(), &["NOTE", "hook"]);
    set_seconds(&agent, 3);
    assert_eq!(daemon.metrics().total("jitd_inactive_processes"), 0);
}

#[test]
fn a_service_is_named_after_its_script() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    std::fs::create_dir(folder.path("shop")).unwrap();
    for script in ["orders.lua", "shop/main.lua"] {
        folder.write(script, "");
        let mut command = folder.command(lua_binary());
        finish(command.env("JITD", "socket=agent.sock").args(["-e", "x = 1", script, "argument"]))
            .text();
    }
    eventually("both are known", || {
        daemon.metrics().values("jitd_agents", "service") == ["orders.lua", "shop/main.lua"]
    });
}
