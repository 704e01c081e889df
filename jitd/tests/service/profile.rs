//! The guest's part of a profile, which takes no perf events, and the comparison of two profiles.

use crate::harness::*;
use serde_json::Value;
use std::fs;
use std::io::Read;

fn share(profile: &Value, count: &Value) -> f64 {
    count.as_f64().unwrap() / profile["samples"].as_f64().unwrap()
}

fn profile_phases(action: SeccompAction, options: &str) -> (Value, String) {
    let folder = Folder::new();
    folder.write("phases.lua", PHASES);
    let mut command = folder.command(JITD);
    command
        .env("JITD", options)
        .args(["run", "--profile", "--json"])
        .arg(lua_binary())
        .args(["phases.lua", "0.5"]);
    let report: Value = forbidding(libc::SYS_perf_event_open, action, || finish(&mut command))
        .stderr
        .parse()
        .unwrap();
    let profile = report["profile"].clone();
    assert_has(&profile["gaps"].to_string(), &["seccomp filter", "perf_event_open"]);
    assert!(share(&profile, &profile["whole_stacks"]) > 0.9, "{profile}");
    (profile, fs::read_to_string(folder.path("jitd-profile.folded")).unwrap())
}

fn own_share(profile: &Value, function: &str) -> f64 {
    let row = profile["functions"].as_array().unwrap().iter().find(|it| it["function"] == function);
    share(profile, &row.unwrap_or_else(|| panic!("{profile}"))["samples"])
}

#[test]
fn a_stack_has_each_frames_line_and_tier_across_coroutines() {
    let (profile, stacks) = profile_phases(SeccompAction::KillProcess, "");
    for function in ["crunch", "plod"] {
        assert!((0.2..0.45).contains(&own_share(&profile, function)), "{profile}");
    }
    let callers = "main chunk phases.lua:27;function phases.lua:26";
    let has = |start: &str, end: &str| {
        let mut stacks =
            stacks.lines().filter_map(|line| line.rsplit_once(' ')?.0.strip_prefix(callers));
        stacks.any(|rest| rest.contains(start) && rest.ends_with(end))
    };
    assert!(
        has(";crunch phases.lua:", "_[j]") && has("", ";plod phases.lua:14") && has("", ";[gc]"),
        "{stacks}"
    );
}

#[test]
fn stacks_are_whole_with_the_jit_off_too() {
    let (profile, stacks) = profile_phases(SeccompAction::Errno(libc::EPERM as u32), "off");
    assert!((0.2..0.45).contains(&own_share(&profile, "plod")), "{profile}");
    assert!(
        stacks.contains(";crunch phases.lua:8;step phases.lua:4 ") && !stacks.contains("_[j]"),
        "{stacks}"
    );
}

#[test]
fn a_service_is_profiled_in_all_its_processes_and_names_stay_text() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let _running =
        [("shop", "one"), ("shop", "<b>;\\n\\255"), ("mail", "other")].map(|(service, file)| {
            let mut lua = Lua::start(&folder, service);
            lua.begin(&format!("load('while true do end', '@{file}.lua')()"));
            lua
        });
    daemon.wait_for_total("jitd_agents", 3);
    let arguments = ["profile", "--service", "shop", "--seconds", "1", "--json"];
    let profile = forbidding(libc::SYS_perf_event_open, SeccompAction::KillProcess, || {
        folder.jitd(&arguments)
    })
    .json();
    let mut files = column(&profile["lines"], "file");
    files.sort_by_key(Value::to_string);
    files.dedup();
    assert_eq!(files, ["<b>;\n\u{fffd}.lua", "one.lua"], "{profile}");

    let graph = fs::read_to_string(folder.path("jitd-profile.svg")).unwrap();
    assert!(graph.contains("&lt;b&gt;,\\n") && !graph.contains("<b>"), "{graph}");
    let mut pprof = Vec::new();
    flate2::read::GzDecoder::new(fs::File::open(folder.path("jitd-profile.pb.gz")).unwrap())
        .read_to_end(&mut pprof)
        .unwrap();
    assert_has(
        &String::from_utf8_lossy(&pprof),
        &["<b>;\\n\u{fffd}.lua", "one.lua", "nanoseconds"],
    );
}

#[test]
fn two_profiles_are_compared_by_function_whatever_their_lines_and_tiers() {
    let folder = Folder::new();
    folder.write(
        "old.folded",
        "main a.lua:9;total a.lua:3_[j] 10\rmain a.lua:10;render a.lua:7;memcpy 30\n",
    );
    folder.write("new.txt", "\u{feff}main a.lua:11;total a.lua:4;tonum 600\r\n\r\nmain a.lua:12;render a.lua:8_[i] 200 \r\n");
    let compare =
        |more: &[&str]| finish(folder.command(JITD).args(["profile", "--compare"]).args(more));
    let text = compare(&["old", "new.txt"]).text();
    wait_for_line(|| text.clone(), &["+50.0", "25.0%", "75.0%", "total a.lua"]);
    wait_for_line(|| text.clone(), &["-50.0", "render a.lua"]);
    assert_has(
        &fs::read_to_string(folder.path("jitd-profile.diff.svg")).unwrap(),
        &["total a.lua"],
    );

    folder.write("empty.folded", "");
    compare(&["old", "empty"]).assert_fails_with(&["empty.folded has no samples"]);
    compare(&["old", "absent"]).assert_fails_with(&["cannot read absent.folded"]);
    compare(&["old", "jitd-profile.diff.svg"]).assert_fails_with(&["diff.svg:1 is no stack"]);
}
