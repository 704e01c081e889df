//! Taking the socket, stopping, logging, and what a service manager is told.

use crate::harness::*;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

#[test]
fn a_stale_socket_is_cleared() {
    let folder = Folder::new();
    Daemon::start(&folder, "").process.kill();
    assert!(folder.socket().exists());
    let _daemon = Daemon::start(&folder, "");
    folder.jitd(&["top"]).text();
}

#[test]
fn a_live_daemon_keeps_its_socket() {
    let folder = Folder::new();
    let first = Daemon::start(&folder, "");
    finish(&mut Daemon::command(&folder, "")).assert_fails_with(&["agent.sock", "another daemon"]);
    let _agent = FakeAgent::attached(&folder, "shop");
    first.wait_for_total("jitd_agents", 1);
}

#[test]
fn a_socket_that_another_program_listens_on_is_left_alone() {
    let folder = Folder::new();
    let _listener = UnixListener::bind(folder.socket()).unwrap();
    finish(&mut Daemon::command(&folder, "")).assert_fails_with(&["another daemon"]);
    UnixStream::connect(folder.socket()).unwrap();
}

#[test]
fn a_file_in_the_socket_s_place_is_left_alone() {
    let folder = Folder::new();
    folder.write("agent.sock", "precious");
    finish(&mut Daemon::command(&folder, "")).assert_fails_with(&["agent.sock", "no socket"]);
    assert_eq!(std::fs::read(folder.socket()).unwrap(), b"precious");
}

#[test]
fn a_port_in_use_is_named_and_leaves_no_socket() {
    let (folder, taken) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    folder.jitd(&["serve", "--listen", &address]).assert_fails_with(&["cannot listen", &address]);
    assert!(!folder.socket().exists());
}

#[test]
fn sigterm_finishes_a_scrape_closes_agents_and_removes_the_socket() {
    let folder = Folder::new();
    let mut daemon = Daemon::start(&folder, "");
    let (_agent, mut peer) = FakeAgent::attached(&folder, "shop");
    let mut scrape = TcpStream::connect(&daemon.address).unwrap();
    scrape.write_all(b"GET /metrics HTTP/1.1\r\n").unwrap();
    // Connections are accepted in order, so the unfinished one has been too.
    daemon.wait_for_total("jitd_agents", 1);

    daemon.process.signal(Signal::TERM);
    while peer.receive().is_some() {}
    let mut response = String::new();
    scrape.write_all(b"Host: localhost\r\n\r\n").unwrap();
    scrape.read_to_string(&mut response).unwrap();
    assert_has(&response, &["200 OK", "jitd_compiles_total"]);
    assert!(daemon.process.wait().success());
    assert!(!folder.socket().exists());
    assert!(!daemon.log().contains("WARN"), "{}", daemon.log());
}

#[test]
fn the_service_manager_hears_of_readiness_health_reloads_and_the_stop() {
    let folder = Folder::new();
    let manager = UnixDatagram::bind(folder.path("notify")).unwrap();
    manager.set_nonblocking(true).unwrap();
    let hear = |state: &str| {
        wait_for(|| {
            let mut buffer = [0; 256];
            let mut heard = std::iter::from_fn(|| {
                let length = manager.recv(&mut buffer).ok()?;
                Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
            });
            heard.find(|text| text.contains(state)).ok_or(format!("no {state}"))
        })
    };
    let serve = Daemon::command(&folder, "");
    let mut command = folder.command("sh");
    command.args(["-c", r#"WATCHDOG_PID=$$ exec "$0" "$@""#, JITD]).args(serve.get_args());
    command.env("NOTIFY_SOCKET", folder.path("notify")).env("WATCHDOG_USEC", "300000");
    let mut daemon = Running::start(command.stderr(std::process::Stdio::null()));

    hear("READY=1");
    UnixStream::connect(folder.socket()).expect("it was ready before it listened");
    (0..3).for_each(|_| _ = hear("WATCHDOG=1"));
    for config in ["", "not toml"] {
        folder.write("jitd.toml", config);
        daemon.signal(Signal::HUP);
        assert_has(&hear("RELOADING=1"), &["MONOTONIC_USEC="]);
        hear("READY=1");
    }
    daemon.signal(Signal::TERM);
    hear("STOPPING=1");
    assert!(daemon.wait().success());
}

#[test]
fn json_logs_have_an_object_on_each_line() {
    let folder = Folder::new();
    let mut daemon = Daemon::start(&folder, "log_format = 'json'\nstore = 'off'");
    let mut peer = Peer::connect(&folder);
    peer.send(&[function("early")]);
    let why = peer.refusal();
    daemon.reload(&folder, "an error\nof several lines");
    daemon.process.signal(Signal::INT);
    assert!(daemon.process.wait().success());

    let lines: serde_json::Value = (daemon.log().lines())
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap())
        .collect();
    assert_eq!(
        column(&lines, "message"),
        ["serving", "closed a connection", "kept the old config", "draining", "stopped"]
    );
    assert_eq!(column(&lines, "level"), ["INFO", "WARN", "ERROR", "INFO", "INFO"]);
    assert_eq!(lines[1]["why"], why);
    assert_eq!(lines[1]["pid"], std::process::id());
}

#[test]
fn a_log_that_nobody_reads_any_more_does_not_stop_the_daemon() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut daemon = Running::start(Daemon::command(&folder, "").stderr(writer));
    eventually("the daemon answers", || folder.jitd(&["top"]).status.success());
    daemon.signal(Signal::TERM);
    assert!(daemon.wait().success());
}

#[test]
fn a_command_without_a_daemon_says_how_to_start_one() {
    let folder = Folder::new();
    for command in [&["top"][..], &["deopts"], &["set", "1", "off"]] {
        folder.jitd(command).assert_fails_with(&["agent.sock", "jitd serve"]);
    }
}
