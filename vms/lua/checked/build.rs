//! Compiles the C half of `jitd-lua` again, with assertions and with `csrc/` in charge of memory.
//! The Rust half is the very library that `jitd-lua` links.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

/// `blocks.c` stands in for the last, and `collect.c` and `shortage.c` include the others.
const REPLACED: [&str; 4] = ["lgc.c", "ljit_leaf.c", "ljit_string.c", "ljit_alloc.c"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=csrc");
    let folders = [env::var("DEP_JITD_LUA_SOURCE")?, "../csrc".into(), "csrc".into()];
    let mut files = Vec::<PathBuf>::new();
    for folder in &folders {
        for entry in fs::read_dir(folder)? {
            files.push(entry?.path());
        }
    }
    files.retain(|file| {
        file.extension().is_some_and(|end| end == "c")
            && !file.ends_with("whole.c")
            && !REPLACED.iter().any(|name| file.ends_with(name))
    });
    files.sort();
    cc::Build::new()
        .files(files)
        .includes(&folders)
        .flags(["-include", "../csrc/ljit_prefix.h"])
        .define("LUAI_ASSERT", None)
        // The jump table skips the assertions between instructions.
        .define("LUA_USE_JUMPTABLE", "0")
        // Each allocation that may start an emergency collection calls `luaC_fullgc`.
        .define("EMERGENCYGCTESTS", None)
        .opt_level(1)
        .link_lib_modifier("+whole-archive")
        .try_compile("checkedlua")?;
    // The library brings the normal Lua along, but this one comes first and so wins.
    println!("cargo:rustc-link-arg-bins=-Wl,--allow-multiple-definition");
    println!("cargo:rustc-link-arg-bins=-Wl,--export-dynamic-symbol=lua*");
    Ok(())
}
