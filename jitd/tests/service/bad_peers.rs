//! A bad message or page closes its own connection, and both the peer and the log are told why.

use crate::harness::*;
use jitd_proto::message::Hello;
use jitd_proto::page::{MAGIC, PAGE_BYTES, Page, VERSION};
use jitd_proto::{MAX_NAME, MAX_PAYLOAD, Message};
use rustix::fs::SealFlags;
use std::os::fd::{AsFd, OwnedFd};

const HELLO: Message = Message::Hello(Hello::OURS);

/// Whatever `misbehave` does on a new connection, a bystander's stays open.
#[track_caller]
fn assert_closes(why: &str, misbehave: impl FnOnce(&Peer)) {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 1");
    let (_agent, bystander) = FakeAgent::attached(&folder, "bystander");
    daemon.wait_for_total("jitd_agents", 1);

    let mut peer = Peer::connect(&folder);
    misbehave(&peer);
    assert_has(&peer.refusal(), &[why]);
    daemon.wait_for_log(&["closed a connection", &format!("pid={}", std::process::id()), why]);

    bystander.send(&[site("f", 3)]);
    let metrics = daemon.wait_for_total("jitd_site_deopts_total", 3);
    assert_eq!([metrics.total("jitd_agents"), metrics.refusals("bad_message")], [1, 1]);
}

fn greeting() -> Vec<u8> {
    encoded(&[HELLO, Message::Attach(attach("shop", "fake"))])
}

fn good_page() -> OwnedFd {
    Page::shared().unwrap().1
}

#[test]
fn a_bad_handshake_is_refused() {
    assert_closes("not a hello", |peer| peer.send(&[function("f")]));
    assert_closes("over the limit", |peer| peer.write(b"GET /metrics HTTP/1.1\r\n\r\n", &[]));
    assert_closes("protocol 90 to 99", |peer| {
        peer.send(&[Message::Hello(Hello { oldest: 90, newest: 99 })])
    });
    assert_closes("middle of its hello", |peer| {
        peer.write(&encoded(&[HELLO])[..4], &[]);
        peer.stream.shutdown(std::net::Shutdown::Write).unwrap();
    });
}

#[test]
fn a_peer_that_says_nothing_is_cut_off() {
    assert_closes("no message", |_| {});
}

#[test]
fn a_report_before_attaching_is_refused() {
    assert_closes("only an attached agent", |peer| peer.send(&[HELLO, site("f", 100)]));
}

#[test]
fn a_bad_message_from_an_attached_agent_is_refused() {
    for (why, bytes) in [
        ("8193 bytes is over the limit", frame(11, &[0; MAX_PAYLOAD + 1])),
        ("tag 11 is malformed", frame(11, b"")),
        ("tag 11 is malformed", frame(11, b"\x02\xff\xfe\0\0\0\0\0\0\0")),
        ("a name of 257 bytes", encoded(&[function(&"x".repeat(MAX_NAME + 1))])),
        ("may not send", encoded(&[Message::Attach(attach("again", "fake"))])),
        ("may not send", encoded(&[Message::Done(())])),
    ] {
        assert_closes(why, |peer| {
            peer.write(&[greeting(), bytes].concat(), &[good_page().as_fd()])
        });
    }
}

#[test]
fn a_bad_page_is_refused() {
    let sealed = SealFlags::SHRINK | SealFlags::GROW;
    for (why, file) in [
        ("not a memfd", tempfile::tempfile().unwrap().into()),
        ("not a memfd", std::io::pipe().unwrap().0.into()),
        ("sealed against shrinking", memfd(&[MAGIC, VERSION], PAGE_BYTES, SealFlags::GROW)),
        ("not 4096 bytes", memfd(&[MAGIC, VERSION], 0, sealed)),
        ("not 4096 bytes", memfd(&[MAGIC, VERSION], 2 * PAGE_BYTES, sealed)),
        ("header", memfd(&[1, VERSION], PAGE_BYTES, sealed)),
        ("header", memfd(&[MAGIC, 0], PAGE_BYTES, sealed)),
    ] {
        assert_closes(why, |peer| peer.write(&greeting(), &[file.as_fd()]));
    }
}

#[test]
fn an_agent_passes_exactly_one_descriptor() {
    let page = good_page();
    assert_closes("without a counter page", |peer| peer.write(&greeting(), &[]));
    assert_closes("more descriptors", |peer| peer.write(&greeting(), &[page.as_fd(); 2]));
    assert_closes("more descriptors", |peer| peer.write(&greeting(), &[page.as_fd(); 8]));
    assert_closes("second descriptor", |peer| {
        peer.write(&greeting(), &[page.as_fd()]);
        peer.write(&encoded(&[function("f")]), &[page.as_fd()]);
    });
}

#[test]
fn refused_peers_leak_no_descriptors_and_do_not_flood_the_log() {
    const PEERS: usize = 500;
    let (folder, page) = (Folder::new(), good_page());
    let daemon = Daemon::start(&folder, "");
    let descriptors = format!("/proc/{}/fd", daemon.process.0.id());
    let open = || std::fs::read_dir(&descriptors).unwrap().count();
    let (before, started) = (open(), std::time::Instant::now());
    for _ in 0..PEERS {
        let mut peer = Peer::connect(&folder);
        peer.write(&greeting(), &[page.as_fd(); 3]);
        peer.refusal();
    }
    assert_eq!(daemon.metrics().refusals("bad_message"), PEERS as u64);
    eventually("the descriptors are closed", || open() <= before);
    let lines = daemon.log().matches("closed a connection").count() as u64;
    assert!(lines <= 20 * (started.elapsed().as_secs() + 3), "{lines} lines");
}
