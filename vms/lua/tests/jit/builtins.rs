//! The usual cases of the library compile to code that never writes its frames out.

use crate::harness::run;
use std::fs;

/// Whether a unit of the statement has a real call or a general case.
fn needs_frames(statement: &str) -> bool {
    let dumps = tempfile::tempdir().unwrap();
    let options = format!("sync,threshold=40,verify,dump={}", dumps.path().display());
    let run = run(&options, &["builtins.lua", statement]);
    run.assert_compiled(" statement:");
    let has_failed = |line: &str| {
        line.starts_with("jitd: deopt ")
            && !line.ends_with("collect")
            && !line.ends_with("unreached")
    };
    run.check(!run.log.lines().any(has_failed), "the code left for the interpreter");
    fs::read_dir(dumps.path()).unwrap().any(|file| {
        let unit = fs::read_to_string(file.unwrap().path()).unwrap();
        unit.contains("luaJ_call") || unit.contains("luaJ_execute")
    })
}

#[test]
fn usual_cases_need_no_frames() {
    for statement in [
        "x = type(i), type(list[i]), type(text) == 'string', math.type(i), tostring(text), tostring(i)",
        "x = getmetatable(record), rawget(record, key), rawlen(list), rawequal(i, x), rawset(list, 1, i)",
        "x = text:byte(2), text:len(), text:sub(i, i), text:sub(2, i), text:sub(1, 2) == 'a1', string.char(i & 7)",
        "x = text:find('%d'), text:match('(%a)(%d)', 2), text:find(key, 1, true), text .. i, text < key",
        "x = text:rep(2), text:find('%b()'), ('%d %s'):format(i, text), table.concat(list, ',')",
        "x = math.sin(i), math.log(i, 2), math.fmod(i, 7), math.max(i, 2, 3), math.tointeger(i / 2)",
        "table.insert(list, i) x = table.remove(list) table.insert(list, 1, x) x = table.remove(list, 1)",
        "x = table.move(list, 1, 2, 2), { table.unpack(list, 1, 2) }, next(record)",
        "x = type(i & 1 == 0 or text) == 'string', text:sub(i & 1, 2 + i % 2) == 'a1'",
        "x = { tonumber('1' .. i) } table.insert(x, 1, i) table.insert(x, 3, i)",
        "for _ in pairs(record) do end for _ in ipairs(list) do end",
        "x = select('#', ...), select(i % 3 + 1, ...), { ... }",
    ] {
        assert!(!needs_frames(statement), "{statement}");
    }
}

#[test]
fn other_cases_make_the_real_call() {
    for statement in ["x = text:reverse()", "x = text:find(key)", "x = ('%q'):format(i)"] {
        assert!(needs_frames(statement), "{statement}");
    }
}
