//! The stats file, the log and the dump.

use crate::rig::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Reason, Slot};
use jitd_agent::{Assumption, Event};
use jitd_compiler::Unit;
use std::fs::read_to_string;
use std::path::PathBuf;
use tempfile::TempDir;

/// Makes one compile, one deopt and one invalidation, with `option` naming a file after the process.
fn run_with(option: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig::new(&format!("{EAGER},{option}={}/out-%p", folder.path().display()));
    let entry = rig.compile(|b| {
        b.assume(Assumption::new(0, 0));
        let value = b.get(Slot(0));
        let number = b.require_kind(value, INT, Otherwise::Exit(Reason::Type));
        b.ret(number);
    });
    let nil = [0, model(ENCODINGS[0]).info(NIL).tag];
    assert_eq!(rig.run(entry, &mut { nil }), EXITED);
    rig.agent.invalidate(Assumption::new(0, 0), || "two\nlines".into());
    rig.agent.report();
    let path = folder.path().join(format!("out-{}", std::process::id()));
    (folder, path)
}

#[test]
fn the_stats_file_is_json_with_the_counts() {
    let (_folder, path) = run_with("stats");
    let stats: serde_json::Value = serde_json::from_str(&read_to_string(path).unwrap()).unwrap();
    let names =
        ["compiles", "compile_failures", "osr_entries", "deopts", "invalidations", "patches"];
    assert_eq!(names.map(|name| stats[name].as_u64().unwrap()), [1, 0, 0, 1, 1, 1]);
    assert!(stats["peak_code_bytes"].as_u64().unwrap() > 0);
}

#[test]
fn the_log_has_one_line_for_each_event_with_its_place_and_reason() {
    let (_folder, path) = run_with("log");
    let log = read_to_string(path).unwrap();
    let lines: Vec<&str> = log.lines().collect();
    assert!(lines[0].starts_with("jitd: compile area shapes.src:10: "), "{log}");
    let rest = [
        "jitd: deopt area shapes.src:11: type (expected int, saw nil)",
        "jitd: invalidate area shapes.src:10: two\\nlines",
    ];
    assert_eq!(lines[1..], rest);
}

#[test]
fn a_dumped_unit_parses_and_verifies() {
    let (_folder, path) = run_with("dump");
    let files: Vec<_> = path.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 1);
    let text = read_to_string(&files[0]).unwrap();
    assert!(text.contains("guard_kind[type {int}]"), "{text}");
    jitd_compiler::verify(&text.parse::<Unit>().unwrap()).unwrap();
}

#[test]
fn a_file_that_cannot_be_written_costs_only_the_report() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let below = file.path().join("below").display().to_string();
    let rig = Rig::new(&format!("{EAGER},stats={below},log={below},dump={below}"));
    assert_eq!(rig.run(rig.compile(|b| return_int(b, 1)), &mut []), 1);
    rig.agent.report();
}

#[test]
fn an_observer_hears_of_each_event_even_if_it_panics() {
    let (rig, (sender, events)) = (Rig::new(EAGER), std::sync::mpsc::channel());
    assert!(rig.agent.observe(move |event| {
        sender.send(event.clone()).unwrap();
        panic!("a bug in the host");
    }));
    assert!(!rig.agent.observe(|_| {}));
    let entry = rig.compile(|b| {
        b.assume(Assumption::new(0, 0));
        b.exit(Reason::Interrupt);
    });
    assert_eq!(rig.run(entry, &mut []), EXITED);
    rig.agent.invalidate(Assumption::new(0, 0), || "why".into());
    rig.queue(|_| {});
    let events: Vec<Event> = events.try_iter().collect();
    let [
        Event::Compile { unit: 1, bytes: 1.., .. },
        Event::Deopt { place, reason: Reason::Interrupt, .. },
        Event::Invalidation { unit: 1, cause, .. },
        Event::Abort { unit: 2, .. },
    ] = &events[..]
    else {
        panic!("{events:?}")
    };
    assert_eq!((place.function.as_str(), place.line, cause.as_str()), ("area", 11, "why"));
}
