//! Peers from a later version of the protocol.

use crate::harness::*;
use jitd_proto::Message;
use jitd_proto::counters::SLOTS;
use jitd_proto::message::{Attach, Hello, ProcessReport, Switches};
use jitd_proto::page::{MAGIC, PAGE_BYTES};
use rustix::fs::SealFlags;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;

/// Each message comes after one with an unknown tag, and has fields appended.
fn as_a_later_version(messages: &[Message]) -> Vec<u8> {
    let extended = |message: &Message| {
        let bytes = encoded(std::slice::from_ref(message));
        let tag = u16::from_le_bytes([bytes[0], bytes[1]]);
        [frame(999, b"unknown"), frame(tag, &[&bytes[6..], b"appended"].concat())].concat()
    };
    messages.iter().flat_map(extended).collect()
}

fn accept(listener: &UnixListener) -> Peer {
    listener.set_nonblocking(true).unwrap();
    Peer::over(wait_for(|| listener.accept().map_err(|error| error.to_string())).0)
}

#[test]
fn a_newer_agent_is_understood() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 1");
    let mut peer = Peer::connect(&folder);
    let mut words = [0; PAGE_BYTES / 8];
    words[..3].copy_from_slice(&[MAGIC, 9, 5]);
    words[2 + SLOTS..].fill(77);
    let page = memfd(&words, PAGE_BYTES, SealFlags::SHRINK | SealFlags::GROW);
    let messages = [
        Message::Hello(Hello { oldest: 1, newest: 9 }),
        Message::Attach(Attach { history: vec![0; SLOTS + 50], ..attach("shop", "fake") }),
        site("f", 3),
    ];
    peer.write(&as_a_later_version(&messages), &[page.as_fd()]);
    assert_eq!(peer.receive(), Some(Message::Welcome(*jitd_proto::VERSIONS.end())));
    let metrics = daemon.wait_for_total("jitd_site_deopts_total", 3);
    assert_eq!([metrics.total("jitd_compiles_total"), metrics.total("jitd_agents")], [5, 1]);
}

#[test]
fn messages_may_come_a_byte_at_a_time() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 1");
    let (_agent, peer) = FakeAgent::attached(&folder, "shop");
    for byte in as_a_later_version(&[site("f", 3)]) {
        peer.write(&[byte], &[]);
        daemon.request("GET /healthz", "");
    }
    daemon.wait_for_total("jitd_site_deopts_total", 3);
}

#[test]
fn an_agent_understands_a_newer_daemon() {
    let folder = Folder::new();
    let listener = UnixListener::bind(folder.socket()).unwrap();
    let mut lua = Lua::start(&folder, "shop");
    let daemon = accept(&listener);
    let switches = Switches(Switches::LOG.0 | 1 << 40);
    daemon.write(&as_a_later_version(&[Message::Welcome(1), Message::Switch(switches)]), &[]);
    eventually("the agent logs", || {
        lua.deopt();
        lua.stderr().contains("sum.lua:3")
    });
    assert!(!lua.stderr().contains("lost the daemon"));
}

#[test]
fn a_command_understands_a_newer_daemon() {
    let folder = Folder::new();
    let listener = UnixListener::bind(folder.socket()).unwrap();
    let [user, service, vm] = ["ann", "shop", "lua"].map(String::from);
    let slots = vec![2; SLOTS + 50];
    let process =
        ProcessReport { pid: 7, instance: 1, user, service, vm, is_connected: true, slots };
    let answer = [Message::Welcome(1), Message::Process(process), function("f"), Message::Done(())];
    let shown = std::thread::scope(|scope| {
        let top = scope.spawn(|| folder.jitd(&["top", "--json"]).json());
        let daemon = accept(&listener);
        daemon.write(&as_a_later_version(&answer), &[]);
        top.join().unwrap()
    });
    assert_eq!(column(&shown["processes"], "compiles"), [2]);
    assert_eq!(column(&shown["processes"][0]["functions"], "function"), ["f"]);
}
