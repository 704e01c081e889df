//! Each slow example gets advice on its slow line, and none once that has been followed.

use crate::harness::*;
use jitd_proto::Message;
use jitd_proto::costs::State;
use jitd_proto::counters::state_slot;
use jitd_proto::message::{Finding, FindingReport, Measured, Place, Site, SiteReport};
use serde_json::Value;
use std::sync::atomic::Ordering::Relaxed;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../demo/slow");

fn run(example: &str, arguments: &[&str]) -> (String, Value) {
    let folder = Folder::new();
    let mut command = folder.command(JITD);
    command.env("JITD", "sync").args(["run", "--json"]).arg(lua_binary());
    let finished = finish(command.arg(format!("{EXAMPLES}/{example}")).args(arguments));
    let report: Value = finished.stderr.parse().unwrap();
    (finished.text(), report["advice"].clone())
}

fn assert_advice(example: &str, topic: &str, words: &[&str]) {
    let source = std::fs::read_to_string(format!("{EXAMPLES}/{example}")).unwrap();
    let slow_line = 1 + source.lines().position(|line| line.ends_with("-- slow")).unwrap();
    let (output, advice) = run(example, &[]);
    assert_eq!(
        (&advice[0]["topic"], &advice[0]["line"]),
        (&topic.into(), &slow_line.into()),
        "{advice}"
    );
    assert_has(&advice[0].to_string(), words);
    assert_eq!(run(example, &["fixed"]), (output, Value::Array(Vec::new())));
}

#[test]
fn a_site_that_sees_several_types() {
    assert_advice("types.lua", "types", &["integer, string", "tonumber"]);
}

#[test]
fn arithmetic_that_sees_only_strings() {
    let folder = Folder::new();
    let script = "local sum, price = 0, tostring(7)\nfor _ = 1, 2e6 do\nsum = sum + price end";
    let mut command = folder.command(JITD);
    command.args(["run", "--json"]).arg(lua_binary()).args(["-e", script]);
    let report: Value = finish(&mut command).stderr.parse().unwrap();
    assert_eq!(report["advice"][0]["line"], 3, "{report}");
    assert_has(&report["advice"][0].to_string(), &["string into a number", "tonumber"]);
}

#[test]
fn a_method_that_keeps_being_redefined() {
    assert_advice("redefinition.lua", "redefinition", &["'tax'"]);
}

#[test]
fn a_call_that_is_not_inlined() {
    assert_advice("not_inlined.lua", "not-inlined", &["not_inlined.lua:4", "`...`"]);
}

#[test]
fn a_hot_function_that_is_not_compiled() {
    assert_advice("not_compiled.lua", "not-compiled", &["checksum", "hook"]);
}

#[test]
fn reads_of_a_redefined_global_are_charged_to_the_line_that_writes_it() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    let mut lua = Lua::start(&folder, "shop");
    lua.evaluate(
        "load('local function sum(n) local s = 0 for i = 1, n do s = s + rate() end return s end\\n\
         for round = 1, 8 do\\nfunction rate() return round end\\nsum(2000000) end', '@\\27rates.lua')()",
    );
    let _stats = lua.exit();
    wait_for_line(|| folder.jitd(&["deopts"]).text(), &[" 1. \\u{1b}rates.lua:3 in main chunk"]);
    let advice = &folder.jitd(&["deopts", "--json"]).json()["advice"][0];
    assert_has(&advice.to_string(), &["Each read of 'rate'", "keeps redefining"]);
    assert!(advice["count"].as_u64().unwrap() > 3, "{advice}");
}

#[test]
fn what_is_rare_gets_no_advice() {
    let folder = Folder::new();
    let program = "local items, sum = {}, 0
        for i = 1, 100000 do items[i] = i % 50000 == 10 and '1' or 1 end
        for _ = 1, 50 do for i = 1, #items do sum = sum + items[i] end end
        print(sum)";
    let mut command = folder.command(JITD);
    command.env("JITD", "sync").args(["run", "--json"]).arg(lua_binary());
    let finished = finish(command.args(["-e", program]));
    let report: Value = finished.stderr.parse().unwrap();
    assert_eq!(finished.text().trim(), "5000000");
    assert!(report["processes"][0]["compiles"].as_u64().unwrap() > 0, "{report}");
    assert_eq!(report["advice"], Value::Array(Vec::new()));
}

const SECOND: u64 = 1_000_000_000;

/// A finding whose count is estimated at a tenth of a second, and at whose line samples have found so much.
fn finding(file: &str, nanoseconds: u64) -> [Message; 2] {
    let place = Place::new("f", file, 1);
    let finding = Finding { place, topic: "types".into(), nanoseconds: 100, ..Finding::default() };
    [
        Message::Finding(FindingReport { finding: finding.clone(), count: 1_000_000 }),
        Message::Measured(Measured { finding, nanoseconds }),
    ]
}

#[test]
fn advice_goes_by_measured_share_with_libraries_last_and_routine_exits_are_no_deopts() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 9");
    let agent = FakeAgent::new("shop", "fake").of_release("1");
    let peer = agent.connect(&folder);
    let set_time =
        |seconds| agent.page.slot(state_slot(State::Compiled)).store(seconds * SECOND, Relaxed);
    set_time(10);
    let measured = [
        ("/lib/big", 35),
        ("small", 12),
        ("large", 30),
        ("negligible", 5),
        ("calls-native-code", 500),
    ];
    peer.send(
        &measured.map(|(file, hundredths)| finding(file, hundredths * SECOND / 100)).concat(),
    );
    let routine = Site { reason: "collect".into(), ..Site::default() };
    peer.send(&[
        Message::Site(SiteReport { site: routine, count: 50_000, history: 0 }),
        site("rare", 3),
    ]);
    daemon.wait_for_total("jitd_site_deopts_total", 3);

    let report = folder.jitd(&["deopts", "--json"]).json();
    assert_eq!(
        column(&report["advice"], "file"),
        ["calls-native-code", "large", "small", "/lib/big"]
    );
    assert_eq!(column(&report["advice"], "share"), [0.04, 0.03, 0.012, 0.035]);
    assert_eq!(column(&report["sites"], "reason"), ["bounds"]);
    let text = folder.jitd(&["deopts"]).text();
    assert_has(
        &text,
        &["in your code", "large:1 in f: 3% of the CPU time", "about 4%", "in libraries"],
    );
    assert_has(
        &folder.jitd(&["deopts", "--seconds", "0.01"]).text(),
        &["Nothing is worth changing", "No deopts"],
    );
    set_time(1000);
    assert_has(&folder.jitd(&["deopts"]).text(), &["Nothing is worth changing"]);
}

#[test]
fn the_log_collapses_a_line_that_keeps_coming() {
    let folder = Folder::new();
    let program = "local function f(x) return x + 1 end
        for i = 1, 9000 do pcall(f, i) end
        for i = 1, 25 do pcall(f, 0.5) end";
    let mut command = folder.command(lua_binary());
    let log = finish(command.env("JITD", "sync,log,socket=none").args(["-e", program])).stderr;
    let ends =
        Vec::from_iter(log.lines().filter_map(|line| Some(line.split_once("saw float)")?.1)));
    assert_eq!(ends, ["", "", "", " [10 times]", " [25 times]"], "{log}");
}
