//! Works with real C modules, a real Lua application and `perf`.
//!
//! `with_tools.sh` finds the tools, and knows these tests by the start of their names.

use crate::harness::{JITD_LUA, MODES, Process, run};
use std::fs;

fn assert_module_works(module: &str) {
    let arguments = ["outside_tools/modules.lua", module];
    let stock = Process::start("lua5.4", "off", &arguments).finish();
    stock.check(stock.status.success(), "stock Lua failed");
    for mode in MODES {
        let run = run(mode, &arguments);
        run.assert_prints_as(&stock);
        run.assert_compiled("modules.lua");
    }
}

#[test]
#[ignore = "needs lpeg and lua5.4; run `make test`"]
fn lpeg_calls_back_into_hot_code() {
    assert_module_works("lpeg");
}

#[test]
#[ignore = "needs cjson and lua5.4; run `make test`"]
fn cjson_works_from_hot_code() {
    assert_module_works("cjson");
}

#[test]
#[ignore = "needs luacheck and lua5.4; run `make test`"]
fn luacheck_reports_what_it_does_under_stock_lua() {
    let arguments =
        ["outside_tools/luacheck.lua", "--no-config", "--no-color", "--codes", "semantics"];
    let stock = Process::start("lua5.4", "off", &arguments).finish();
    stock.check(stock.stdout.contains("(W111)"), "luacheck did not see the globals that are set");
    for mode in ["", "sync,threshold=200,verify"] {
        let run = Process::start(JITD_LUA, mode, &arguments).finish();
        run.check(run.status == stock.status && run.stderr == stock.stderr, "it ended otherwise");
        run.assert_prints_as(&stock);
        run.assert_compiled("luacheck/");
    }
}

#[test]
#[ignore = "needs perf; run `make test`"]
fn perf_names_a_hot_function_with_its_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("perf.data");
    let data = data.to_str().unwrap();
    let record = ["record", "-e", "cpu-clock", "--no-buildid-cache", "-o", data];
    let arguments = [&record[..], &[JITD_LUA, "outside_tools/profiled.lua"]].concat();
    let recording = Process::start("perf", "sync,perf-map", &arguments).finish();
    let arguments = ["report", "--stdio", "--sort", "symbol", "-i", data];
    let report = Process::start("perf", "off", &arguments).finish();
    _ = fs::remove_file(format!("/tmp/perf-{}.map", recording.stdout.trim()));

    recording.check(recording.status.success(), "perf record failed");
    recording.assert_compiled("profiled.lua");
    let name = "scramble outside_tools/profiled.lua:2";
    report.check(report.stdout.contains(name), &format!("no {name} in\n{}", report.stdout));
}
