//! The files that name code for outside tools, in a forked child and in a folder that others share.

use crate::harness::{Folder, assert_has};
use crate::host::*;
use crate::lua::Lua;
use std::fs;

fn own_map() -> String {
    format!("/tmp/perf-{}.map", std::process::id())
}

fn take_own_map() -> String {
    let map = fs::read_to_string(own_map()).unwrap_or_default();
    let _ = fs::remove_file(own_map());
    map
}

#[test]
fn a_child_lists_the_code_that_it_inherits() {
    let run = survive("sync,perf-map,jitdump=dumps,gdb", || {
        let lua = Lua::new();
        println!("{}", lua.warm());
        let parents = take_own_map();
        in_child(|| {
            let own = take_own_map();
            assert_eq!(own.contains("total"), is_jit_on());
            assert!(own.lines().all(|line| parents.contains(line)), "{own}");
            assert_eq!(
                fs::exists(format!("dumps/jit-{}.dump", std::process::id())).unwrap(),
                is_jit_on()
            );
            println!("{}", lua.change());
            take_own_map();
        });
        println!("{}", lua.change());
        take_own_map();
    });
    run.assert_ran_compiled();
}

#[test]
fn code_that_is_evicted_and_compiled_again_never_shares_an_address() {
    let run = play(&Folder::new(), "sync,perf-map,code-limit=2K", || {
        Lua::new().run(
            "local kept = {} for i = 1, 30 do kept[i] = load('for _ = 1, 99 do end', '@a\\nb') end
             for _ = 1, 20 do for _, f in ipairs(kept) do f() end end",
        );
        print!("{}", take_own_map());
    });
    let range = |line: &str| {
        let numbers: Vec<_> =
            line.split(' ').take(2).map(|it| u64::from_str_radix(it, 16).unwrap()).collect();
        (numbers[0], numbers[0] + numbers[1])
    };
    let mut ranges: Vec<_> = run.finished.stdout.lines().map(range).collect();
    ranges.sort_unstable();
    assert!(run.stat("evictions") > 0 && ranges.len() as u64 == run.stat("compiles"));
    assert!(ranges.array_windows().all(|[first, second]| first.1 <= second.0), "{ranges:x?}");
}

#[test]
fn a_planted_link_is_not_followed() {
    let folder = Folder::new();
    folder.write("precious", "kept");
    let run = play(&folder, "sync,jitdump=.", || {
        std::os::unix::fs::symlink("precious", format!("jit-{}.dump", std::process::id())).unwrap();
        Lua::new().work();
    });
    run.assert_ran_compiled();
    assert_has(&run.finished.stderr, &["cannot write the jitdump"]);
    assert_eq!(fs::read_to_string(folder.path("precious")).unwrap(), "kept");
}
