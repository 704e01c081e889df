//! `/metrics` and `/healthz`.

use crate::harness::*;
use std::io::{Read, Write};
use std::net::TcpStream;

#[test]
fn only_reads_of_the_two_paths_are_served() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    assert_has(&daemon.request("GET /metrics", "").head, &["text/plain; version=0.0.4"]);
    for (start, status) in [
        ("GET /healthz", 200),
        ("GET /metrics?job=jitd", 200),
        ("HEAD /metrics", 200),
        ("POST /metrics", 405),
        ("GET /", 404),
    ] {
        assert_eq!(daemon.request(start, "").status, status, "{start}");
    }
    assert_eq!(daemon.request("HEAD /metrics", "").body, "");
}

#[test]
fn a_token_guards_the_metrics_but_not_the_health_check() {
    let folder = Folder::new();
    folder.write("token", "sesame\n");
    let daemon = Daemon::start(&folder, "token_file = 'token'\nlog_level = 'debug'");
    let refused = daemon.request("GET /metrics", "");
    assert_eq!(refused.status, 401);
    assert_has(&refused.head, &["www-authenticate: bearer"]);
    assert!(!refused.body.contains("jitd_"));
    for wrong in ["", "sesam", "sesame2", "SESAME"] {
        assert_eq!(daemon.status_with_token(wrong), 401, "{wrong}");
    }
    assert_eq!(daemon.request("GET /metrics", "Authorization: Basic sesame\r\n").status, 401);
    assert_eq!(daemon.request("GET /metrics", "authorization: bearer sesame\r\n").status, 200);
    assert_eq!(daemon.status_with_token("sesame"), 200);
    assert_eq!(daemon.request("GET /healthz", "").body, "ok\n");
    assert!(!daemon.log().contains("sesame"));
}

#[test]
fn idle_and_malformed_requests_keep_no_scraper_out() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let connect = || TcpStream::connect(&daemon.address).unwrap();
    let _idle: Vec<_> = (0..50).map(|_| connect()).collect();
    let (mut malformed, mut response) = (connect(), String::new());
    malformed.write_all(b"\x16\x03\x01 not HTTP\r\n\r\n").unwrap();
    malformed.read_to_string(&mut response).unwrap();
    assert_has(&response, &["400"]);
    assert_eq!(daemon.metrics().total("jitd_build_info"), 1);
}
