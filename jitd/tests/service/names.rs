//! Names are users' text, and stay text wherever they are shown.

use crate::harness::*;
use jitd_proto::Message;
use jitd_proto::message::{FunctionReport, Place, Site, SiteReport};

const NAME: &str = "a\"} 1\n\\\x1b]0;b\x07\u{9b}\x7f\u{202e}é";
const SHOWN: &str = r#"a"} 1\n\\u{1b}]0;b\u{7}\u{9b}\u{7f}\u{202e}é"#;

/// An agent that uses `NAME` for all that it can name.
fn start(folder: &Folder) -> (Daemon, Peer) {
    let daemon = Daemon::start(folder, "top_deopt_sites = 9\nlog_level = 'debug'");
    let peer = FakeAgent::new(NAME, NAME).connect(folder);
    let [function, file, reason, expected, seen] = [NAME; 5].map(String::from);
    let place = Place::new(function, file, 1);
    let site = Site { place: place.clone(), reason, expected, seen };
    peer.send(&[
        Message::Function(FunctionReport { place, ..Default::default() }),
        Message::Site(SiteReport { site, count: 3, history: 0 }),
    ]);
    daemon.wait_for_total("jitd_site_deopts_total", 3);
    (daemon, peer)
}

#[track_caller]
fn assert_is_plain(text: &str) {
    let is_active = |character: char| character != '\n' && character.is_control();
    assert!(!text.contains(is_active) && !text.contains('\u{202e}'), "{text:?}");
}

#[test]
fn names_stay_text_in_metrics_and_the_log() {
    let folder = Folder::new();
    let (daemon, _peer) = start(&folder);
    assert_is_plain(&daemon.request("GET /metrics", "").body);
    assert_is_plain(&daemon.log());
    let metrics = daemon.metrics();
    for label in ["service", "vm", "function", "file", "reason"] {
        assert_eq!(metrics.values("jitd_site_deopts_total", label), [SHOWN], "{label}");
    }
}

#[test]
fn names_stay_text_in_json_and_decode_unchanged() {
    let folder = Folder::new();
    let _running = start(&folder);
    let [top, deopts] = ["top", "deopts"].map(|command| {
        let output = folder.jitd(&[command, "--json"]);
        assert_is_plain(&output.stdout);
        output.json()
    });
    assert_eq!(top["processes"][0]["vm"], NAME);
    assert_eq!(top["processes"][0]["functions"][0]["function"], NAME);
    for field in ["service", "function", "file", "reason", "expected", "seen"] {
        assert_eq!(deopts["sites"][0][field], NAME, "{field}");
    }
}

#[test]
fn names_stay_text_in_tables() {
    let folder = Folder::new();
    let _running = start(&folder);
    // `top` cuts a name to fit its line.
    for (command, shown, lines, names) in [("top", &SHOWN[..20], 2, 1), ("deopts", SHOWN, 4, 6)] {
        let table = folder.jitd(&[command]).text();
        assert_is_plain(&table);
        assert_eq!(
            [table.lines().count(), table.matches(shown).count()],
            [lines, names],
            "{table}"
        );
    }
}

#[test]
fn names_stay_text_in_the_live_view() {
    let folder = Folder::new();
    let _running = start(&folder);
    let mut terminal = crate::top::watch(&folder);
    terminal.wait_to_show(&["Deopt sites of", &format!("{SHOWN}:1")]);
    assert!(!terminal.output().contains(['\x07', '\u{9b}', '\u{202e}']));
}

#[test]
fn a_program_s_long_or_binary_file_name_is_reported() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let mut lua = Lua::start(&folder, "shop");
    lua.evaluate(r#"deopt(("é"):rep(500) .. "\255\27/end.lua")"#);
    lua.process.0.stdin.take();
    lua.process.wait();
    assert_eq!(daemon.wait_for_total("jitd_agents", 0).refusals("bad_message"), 0);
    assert_has(&folder.jitd(&["deopts"]).text(), &["\\u{1b}/end.lua:3"]);
}

#[test]
fn labels_that_concatenate_alike_stay_apart() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let _peers = [("ab", "c", 1), ("a", "bc", 2)].map(|(service, vm, compiles)| {
        let agent = FakeAgent::new(service, vm);
        (agent.connect(&folder), agent.set_compiles(compiles))
    });
    let metrics = daemon.wait_for_total("jitd_compiles_total", 3);
    assert_eq!(["ab", "a"].map(|name| metrics.of("jitd_compiles_total", "service", name)), [1, 2]);
}

#[test]
fn names_that_are_escaped_alike_share_a_series() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 9");
    let _peers = ["a\n", "a\\n"].map(|name| {
        let (_agent, peer) = FakeAgent::attached(&folder, name);
        peer.send(&[site(name, 1)]);
        peer
    });
    let metrics = daemon.wait_for_total("jitd_site_deopts_total", 2);
    assert_eq!(metrics.values("jitd_site_deopts_total", "function"), ["a\\n"]);
}
