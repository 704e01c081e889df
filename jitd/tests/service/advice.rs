//! Each slow example gets advice on its slow line, and none once that has been followed.

use crate::harness::*;
use serde_json::Value;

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
