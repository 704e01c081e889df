//! `jitd code`, and what `jitd profile` refuses.

use crate::harness::*;

const SOURCE: &str =
    "\u{feff}scale = 2\r\nfunction area(w, h)\r\n\treturn w * h * scale\r\nend\r\n";

#[test]
fn code_has_its_source_lines_exit_counts_and_patchpoints() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    folder.write("shapes.lua", SOURCE);
    let mut lua = Lua::start(&folder, "shop");
    let pid = lua.pid().to_string();
    lua.evaluate("(function() dofile 'shapes.lua' for _ = 1, 4 do area(1, 2) end end)()");
    for _ in 0..30 {
        lua.evaluate("(area(1, 2))");
    }
    lua.evaluate("area(1.5, 2) + area(2.5, 2)");
    let listing = folder.jitd(&["code", &pid, "area"]).text();
    let guard = "type unless integer, line 3, TAKEN 2 times";
    assert_has(&listing, &["; shapes.lua:3    return w * h * scale\n", "imul", guard, "0 patched"]);

    lua.evaluate("rawset(_G, 'scale', 3) and 0");
    let code = folder.jitd(&["code", &pid, "shapes.lua:2", "--json"]).json();
    assert_eq!(column(&code["units"][0]["patchpoints"], "patched"), [true]);
    assert_has(code["units"][0]["disassembly"].as_str().unwrap(), &["patchpoint, PATCHED"]);
    folder
        .jitd(&["code", &pid, "aera"])
        .assert_fails_with(&["no code for \"aera\"", "area shapes.lua:2"]);
}

#[test]
fn a_stopped_process_is_reported_and_answers_once_it_runs_again() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    let mut lua = Lua::start(&folder, "shop");
    let pid = lua.pid().to_string();
    lua.evaluate("(function() kept = load('for _ = 1, 99 do end', '@kept.lua') kept() end)()");
    lua.process.freeze();
    folder.jitd(&["code", &pid, "other"]).assert_fails_with(&["is it stopped?"]);
    lua.process.signal(Signal::CONT);
    assert_has(&folder.jitd(&["code", &pid, "kept.lua:0"]).text(), &["main chunk kept.lua:0"]);
}

#[test]
fn a_process_that_is_not_attached_is_refused() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    let pid = std::process::id().to_string();
    for arguments in [&["code", &pid, "f"][..], &["profile", &pid]] {
        folder.jitd(arguments).assert_fails_with(&["no process of yours with PID"]);
    }
}
