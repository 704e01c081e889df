//! What one user can make the daemon hold or do.

use crate::harness::*;
use std::time::{Duration, Instant};

fn function_names(folder: &Folder) -> Vec<serde_json::Value> {
    column(&folder.jitd(&["top", "--json"]).json()["processes"][0]["functions"], "function")
}

#[test]
fn a_connection_past_the_limit_is_refused_until_one_closes() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "limits.connections = 2");
    let [first, _second] = [(); 2].map(|()| FakeAgent::attached(&folder, "shop"));
    daemon.wait_for_total("jitd_agents", 2);
    assert_has(&Peer::connect(&folder).refusal(), &["limits.connections"]);
    folder.jitd(&["top"]).assert_fails_with(&["limits.connections"]);
    daemon.wait_for_log(&["closed a connection", "limits.connections"]);

    let mut lua = Lua::start(&folder, "late");
    lua.deopt();
    eventually("the agent is refused", || daemon.metrics().refusals("connections") > 2);
    drop(first);
    eventually("it gets in", || daemon.metrics().of("jitd_agents", "service", "late") == 1);
}

#[test]
fn messages_past_the_rate_are_slowed_and_not_lost() {
    let known = encoded(&[function("f")]);
    for message in [known, frame(999, b"")] {
        let folder = Folder::new();
        let daemon =
            Daemon::start(&folder, "top_deopt_sites = 1\nlimits.messages_per_second = 200");
        let (_agent, peer) = FakeAgent::attached(&folder, "shop");
        let started = Instant::now();
        peer.write(&[message.repeat(400), encoded(&[function("f"), site("f", 1)])].concat(), &[]);
        daemon.wait_for_total("jitd_site_deopts_total", 1);
        // One second's worth passes at once. Load can only make the rest take longer.
        assert!(started.elapsed() > Duration::from_millis(900), "{:?}", started.elapsed());
    }
}

#[test]
fn an_agent_that_waits_for_its_user_s_rate_is_not_taken_for_silent() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 1\nlimits.messages_per_second = 50");
    let (_agent, busy) = FakeAgent::attached(&folder, "busy");
    // This uses up the rate for longer than a silent peer is kept.
    busy.write(&[frame(999, b"").repeat(600), encoded(&[site("f", 1)])].concat(), &[]);
    daemon.wait_for_total("jitd_site_deopts_total", 1);
    let _late = FakeAgent::attached(&folder, "late");
    assert_eq!(daemon.wait_for_total("jitd_agents", 2).refusals("bad_message"), 0);
}

#[test]
fn names_past_the_limit_are_left_out_and_known_ones_still_count() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 9\nlimits.names = 3");
    let (_agent, peer) = FakeAgent::attached(&folder, "shop");
    peer.send(&[function("a"), function("b"), site("a", 1), function("c"), site("c", 100)]);
    peer.send(&[function("a"), site("a", 2)]);
    assert_eq!(daemon.wait_for_total("jitd_site_deopts_total", 2).refusals("names"), 2);
    assert_eq!(function_names(&folder), ["a", "b"]);
    daemon.wait_for_log(&["limits.names"]);
}

#[test]
fn the_names_of_exited_processes_make_room_for_running_ones() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "limits.names = 2");
    let (_agent, exited) = FakeAgent::attached(&folder, "shop");
    exited.send(&[function("a"), function("b")]);
    daemon.wait_for_total("jitd_agents", 1);
    drop(exited);
    daemon.wait_for_total("jitd_agents", 0);
    let (_agent, running) = FakeAgent::attached(&folder, "shop");
    running.send(&[function("c"), function("d")]);
    daemon.wait_for_total("jitd_agents", 1);
    eventually("both are listed", || function_names(&folder) == ["c", "d"]);
}

#[test]
fn only_the_latest_exited_processes_are_remembered() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "limits.exited_processes = 2");
    for name in ["a", "b", "c"] {
        let (_agent, peer) = FakeAgent::attached(&folder, "shop");
        peer.send(&[site(name, 1)]);
        daemon.wait_for_total("jitd_agents", 1);
        drop(peer);
        daemon.wait_for_total("jitd_agents", 0);
    }
    assert_eq!(column(&folder.jitd(&["deopts", "--json"]).json()["sites"], "function"), ["b", "c"]);
}

#[test]
fn services_past_the_limit_share_one_series() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "limits.services = 2");
    let mut agents = Vec::new();
    for service in ["a", "b", "c", "d", "a"] {
        agents.push_mut(FakeAgent::attached(&folder, service)).0.set_compiles(1);
        daemon.wait_for_total("jitd_compiles_total", agents.len() as u64);
    }
    let metrics = daemon.metrics();
    assert_eq!(metrics.values("jitd_agents", "service"), ["(other)", "a", "b"]);
    assert_eq!(["(other)", "a"].map(|name| metrics.of("jitd_agents", "service", name)), [2, 2]);
    assert_eq!(metrics.refusals("services"), 2);
    daemon.wait_for_log(&["limits.services"]);
}

#[test]
fn only_the_top_sites_get_series_and_none_by_default() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 2");
    let (_agent, peer) = FakeAgent::attached(&folder, "shop");
    peer.send(&[site("hot", 900)]);
    peer.send(&(0..6000).map(|index| site(&format!("cold{index}"), 1)).collect::<Vec<_>>());
    peer.send(&[site("warm", 50)]);
    let metrics = daemon.wait_for_total("jitd_site_deopts_total", 950);
    assert_eq!(metrics.values("jitd_site_deopts_total", "function"), ["hot", "warm"]);
    daemon.reload(&folder, "");
    assert!(daemon.metrics().values("jitd_site_deopts_total", "function").is_empty());
}

#[test]
fn a_descriptor_that_takes_long_to_close_stalls_no_one() {
    use std::io::Write;
    use std::os::fd::AsFd;
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    // Closing this socket waits for an hour, or until the listener goes.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut lingering = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    lingering.set_nonblocking(true).unwrap();
    while lingering.write(&[0; 1 << 16]).is_ok() {}
    rustix::net::sockopt::set_socket_linger(&lingering, Some(Duration::from_secs(3600))).unwrap();

    let mut peer = Peer::connect(&folder);
    peer.write(&frame(999, b""), &[lingering.as_fd()]);
    drop(lingering);
    peer.write(&[0xFF; 6], &[]);
    assert_has(&peer.refusal(), &["over the limit"]);
    let _later = FakeAgent::attached(&folder, "later");
    daemon.wait_for_total("jitd_agents", 1);
}

#[test]
fn ranking_many_names_counts_against_the_rate_however_few_are_sent() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 1\nlimits.messages_per_second = 5000");
    let (_agent, peer) = FakeAgent::attached(&folder, "shop");
    peer.send(&(0..4000).map(|number| function(&number.to_string())).collect::<Vec<_>>());
    peer.send(&[site("last", 1)]);
    daemon.wait_for_total("jitd_site_deopts_total", 1);
    let started = Instant::now();
    (0..20).for_each(|_| _ = folder.jitd(&["deopts"]).text());
    // Each costs 500 messages, and a second's worth passes at once.
    assert!(started.elapsed() > Duration::from_millis(900), "{:?}", started.elapsed());
}

#[test]
fn a_label_is_short_even_after_escaping() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let _agent = FakeAgent::attached(&folder, &"\u{1}".repeat(256));
    let metrics = daemon.wait_for_total("jitd_agents", 1);
    assert!(metrics.values("jitd_agents", "service")[0].len() <= 128);
}
