use crate::PROGRAM;
use crate::harness::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

/// Only root may have the kernel's part of a call chain.
const RECORD: [&str; 10] = [
    "record",
    "-q",
    "-k",
    "mono",
    "-e",
    "cpu-clock:u",
    "--user-callchains",
    "-N",
    "-o",
    "raw.data",
];

fn with_program() -> Folder {
    let folder = Folder::new();
    folder.write("hot.lua", PROGRAM);
    folder
}

fn perf(folder: &Folder) -> Command {
    let mut perf = folder.command("perf");
    perf.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    perf.env("HOME", folder.path(""));
    perf
}

/// The call chain of each sample, innermost first, with these fields.
fn samples(folder: &Folder, fields: &str) -> Vec<Vec<String>> {
    finish(perf(folder).args(["inject", "--jit", "-i", "raw.data", "-o", "perf.data"])).text();
    let script = finish(perf(folder).args(["script", "--no-inline", "-F", fields])).text();
    let chain = |sample: &str| sample.lines().map(|frame| frame.trim().to_string()).collect();
    script.split("\n\n").map(str::trim).filter(|it| !it.is_empty()).map(chain).collect()
}

fn record(folder: &Folder, options: &[&str]) {
    let mut record = perf(folder);
    record.env("JITD", "jitdump=dumps,socket=none").args(RECORD).args(options);
    finish(record.arg(lua_binary()).args(["hot.lua", "1"])).text();
}

/// Of the functions that the program defines, the one that a unit's name has.
fn function_in(name: &str) -> Option<&'static str> {
    ["hot.lua:7", "hot.lua:15"].into_iter().find(|place| name.contains(place))
}

fn assert_named_down_to_main(call_graph: &str) {
    let folder = with_program();
    record(&folder, &["-F", "499", "--call-graph", call_graph]);
    let mut chains = samples(&folder, "ip,sym,dso");
    // Code that perf cannot place is in the shared mapping, or in no file.
    let is_compiled =
        |frame: &str| ["jitted-", "/dev/zero", "perf-"].iter().any(|it| frame.contains(it));
    chains.retain(|chain| is_compiled(&chain[0]));
    let is_right = |chain: &&Vec<String>| {
        function_in(&chain[0]).is_some() && chain.iter().any(|frame| frame.contains(" main ("))
    };
    let right = chains.iter().filter(is_right).count();
    assert!(right > 100 && right * 100 > chains.len() * 95, "{right} of {chains:#?}");
}

#[test]
#[ignore = "needs perf; run `make test`"]
fn frame_pointers_lead_from_named_code_to_main() {
    assert_named_down_to_main("fp");
}

#[test]
#[ignore = "needs perf; run `make test`"]
fn unwind_records_lead_from_named_code_to_main() {
    assert_named_down_to_main("dwarf");
}

#[test]
#[ignore = "needs perf; run `make test`"]
fn the_hot_line_of_an_inlined_function_comes_first() {
    let folder = with_program();
    record(&folder, &["-F", "499"]);
    samples(&folder, "ip");
    let report =
        finish(perf(&folder).args(["report", "--stdio", "-q", "--sort", "srcline"])).text();
    let lines: Vec<_> = report.lines().filter_map(|row| row.split_whitespace().nth(1)).collect();
    assert_eq!(lines[..2], ["hot.lua:3", "hot.lua:17"], "{report}");
    let listing = finish(perf(&folder).args(["annotate", "--stdio", "-l"])).text();
    assert_has(&listing, &["imul", "local offset = i & 255"]);
}

fn shares(samples: impl Iterator<Item = (String, u64)>) -> BTreeMap<Option<&'static str>, f64> {
    let mut sums = BTreeMap::new();
    samples.for_each(|(name, count)| *sums.entry(function_in(&name)).or_default() += count as f64);
    let total: f64 = sums.values().sum();
    sums.into_iter().map(|(function, count)| (function, 100.0 * count / total)).collect()
}

#[test]
#[ignore = "needs perf; run `make test`"]
fn the_built_in_profiler_agrees_with_perf_on_one_run() {
    let folder = with_program();
    let mut run = perf(&folder);
    run.env("JITD", "jitdump=dumps").args(RECORD).args(["-F", "1999", "-g"]);
    run.args([JITD, "run", "--profile", "-F", "1499", "--json", "-o", "report"]);
    finish(run.arg(lua_binary()).args(["hot.lua", "3"])).text();
    let report: Value = fs::read_to_string(folder.path("report")).unwrap().parse().unwrap();
    let profile = &report["profile"];

    // perf knows only units, so a function counts with what it inlines.
    let own = |it: &Value| (it["name"].to_string(), it["with_callees"].as_u64().unwrap());
    let units = profile["functions"].as_array().unwrap().iter().map(own);
    let ours = shares(units.filter(|(name, _)| function_in(name).is_some()));
    let chains =
        samples(&folder, "comm,ip,sym").into_iter().filter(|it| it[0].starts_with("jitd-"));
    let leaves = chains.filter_map(|chain| Some((chain.get(1)?.clone(), 1)));
    let theirs = shares(leaves.filter(|(name, _)| function_in(name).is_some()));
    for function in ["hot.lua:7", "hot.lua:15"].map(Some) {
        assert!((ours[&function] - theirs[&function]).abs() < 5.0, "{ours:?} and {theirs:?}");
    }
    assert_eq!(
        (&profile["lines"][0]["function"], &profile["lines"][0]["line"]),
        (&"step".into(), &3.into())
    );
    let [compiled, all] =
        [&profile["split"]["compiled"], &profile["samples"]].map(|it| it.as_u64().unwrap());
    assert!(compiled * 10 > all * 8, "{profile}");
}

#[test]
#[ignore = "needs perf events; run `make test`"]
fn a_running_process_is_profiled_with_code_from_before_and_during() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    let mut lua = Lua::start(&folder, "shop");
    // Each new chunk is compiled, run for 50 ms, and dropped.
    lua.begin(
        "(function() while true do load('local x, stop = 1, os.clock() + 0.05 repeat \
         for i = 1, 99999 do x = (x * 31 + i) % 1009 end until os.clock() > stop', '@a<b>;\\n.lua')() \
         collectgarbage() end end)()",
    );
    let pid = lua.pid().to_string();
    let profile = folder.jitd(&["profile", &pid, "--seconds", "1", "--json"]).json();
    assert_eq!(profile["lines"][0]["file"], "a<b>;\n.lua", "{profile}");
    let [stacks, graph] = ["folded", "svg"]
        .map(|it| fs::read_to_string(folder.path(&format!("jitd-profile.{it}"))).unwrap());
    assert_has(&stacks, &["main chunk a<b>,\\n.lua:1_[j]"]);
    assert!(graph.contains("a&lt;b&gt;") && !graph.contains("a<b>"), "{graph}");
}

#[test]
#[ignore = "needs perf events; run `make test`"]
fn time_in_the_interpreter_is_told_apart() {
    let folder = with_program();
    let mut run = folder.command(JITD);
    run.env("JITD", "only=999").args(["run", "--profile"]).arg(lua_binary());
    let report = finish(run.args(["hot.lua", "0.5"])).stderr;
    assert_has(&report, &["samples: 0% compiled", "the option `only` leaves it out"]);
    let stacks = fs::read_to_string(folder.path("jitd-profile.folded")).unwrap();
    assert!(stacks.contains(";step hot.lua:3") && !stacks.contains("_[j]"), "{stacks}");
}

/// Two functions take turns every microsecond or so, each in a native function of its own. A stack that was read at
/// another moment than the kernel's sample would thus have the wrong leaf half of the time.
const ALTERNATING: &str = "
local text = ('x'):rep(400)
local function shout() return (text:upper()) end
local function mirror() return (text:reverse()) end
local function outer() shout() mirror() end
repeat for _ = 1, 1000 do outer() end until os.clock() > 1";

#[test]
#[ignore = "needs perf events; run `make test`"]
fn a_native_leaf_stands_on_the_frames_that_have_called_it() {
    for (options, mark) in [("off", ""), ("sync", "_[i]")] {
        let folder = Folder::new();
        folder.write("turns.lua", ALTERNATING);
        let mut run = folder.command(JITD);
        finish(
            run.env("JITD", options)
                .args(["run", "--profile", "-F", "499"])
                .arg(lua_binary())
                .arg("turns.lua"),
        )
        .text();
        let stacks = fs::read_to_string(folder.path("jitd-profile.folded")).unwrap();
        let count = |end: String| -> u64 {
            let lines = stacks.lines().filter_map(|line| line.rsplit_once(' '));
            lines
                .filter(|(stack, _)| stack.ends_with(&end))
                .map(|(_, count)| count.parse::<u64>().unwrap())
                .sum()
        };
        for (caller, leaf) in
            [("shout turns.lua:3", ";str_upper"), ("mirror turns.lua:4", ";str_reverse")]
        {
            let right = count(format!(";outer turns.lua:5{mark};{caller}{mark}{leaf}"));
            assert!(right > 10 && right * 10 > count(leaf.into()) * 7, "{stacks}");
        }
    }
}
