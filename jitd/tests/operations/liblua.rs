//! Programs that embed Lua, with the installed liblua in place of Debian's.

use crate::installed::Installed;
use crate::programs::{JITD, repository, succeed};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Cargo puts the folder with our own liblua on the path.
fn path_to_debians() -> String {
    let (path, built) = (env::var("LD_LIBRARY_PATH").unwrap(), Path::new(JITD).parent().unwrap());
    path.split(':').filter(|it| !Path::new(it).starts_with(built)).collect::<Vec<_>>().join(":")
}

/// Returns what the program prints, which is as with Debian's library, and the log of the JIT.
fn assert_same_with_liblua(mut command: Command, installed: &Installed) -> (String, String) {
    let log = installed.path("log");
    let options = |mode| format!("socket={0}.sock,log={0},{mode}", log.display());
    let stock = succeed(command.env("JITD", options("")).env("LD_LIBRARY_PATH", path_to_debians()));
    assert!(!log.exists(), "that was not Debian's library");
    command.env(
        "LD_LIBRARY_PATH",
        format!("{}:{}", installed.path("lib/jitd").display(), path_to_debians()),
    );
    for mode in ["", "sync,threshold=50,deopt-every=101", "sync"] {
        fs::write(&log, "").unwrap();
        assert_eq!(succeed(command.env("JITD", options(mode))), stock, "{mode}");
    }
    (stock, fs::read_to_string(log).unwrap())
}

/// A unit that deopts has run.
#[track_caller]
fn assert_ran(log: &str, chunk: &str) {
    assert!(
        log.lines().any(|line| line.contains("deopt ") && line.contains(chunk)),
        "{chunk}\n{log}"
    );
}

#[test]
#[ignore = "needs mle; run `make test`"]
fn an_editor_from_debian_runs_its_script_compiled() {
    let installed = Installed::new();
    let mut mle = Command::new("mle");
    mle.args(["-N", "-H1", "-x", "primes.lua"])
        .current_dir(repository().join("jitd/tests/operations"));
    let (printed, log) = assert_same_with_liblua(mle, &installed);
    assert!(printed.contains("9592 primes"), "{printed}");
    assert_ran(&log, "primes.lua");
}

#[test]
#[ignore = "needs Debian's liblua; run `make test`"]
fn mlua_keeps_its_time_limits_and_its_memory_limit() {
    let (installed, target) =
        (Installed::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("mlua"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--target-dir"]).arg(&target);
    cargo.env("LUA_LIB", installed.path("lib/jitd")).env("LUA_LIB_NAME", "lua5.4");
    succeed(cargo.current_dir(repository().join("vms/lua/liblua/mlua")));
    let embedder = Command::new(target.join("debug/jitd-mlua-embedder"));
    let (printed, log) = assert_same_with_liblua(embedder, &installed);
    assert_eq!(printed.matches("true").count(), 3, "{printed}");
    ["endless", "sliced"].iter().for_each(|chunk| assert_ran(&log, chunk));
    for chunk in ["calling", "greedy"] {
        assert!(log.lines().any(|line| line.contains("compile ") && line.contains(chunk)), "{log}");
    }
}

#[test]
#[ignore = "needs mle and nm; run `make test`"]
fn it_exports_what_debians_library_does() {
    let exports = |library: &Path| -> BTreeSet<String> {
        let listed = succeed(Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(library));
        listed.lines().filter(|name| name.starts_with("lua")).map(String::from).collect()
    };
    let linked = succeed(
        Command::new("mle")
            .env("LD_LIBRARY_PATH", path_to_debians())
            .env("LD_TRACE_LOADED_OBJECTS", "1"),
    );
    let debians = linked.split(' ').find(|word| word.ends_with("/liblua5.4.so.0")).unwrap();
    let (installed, stock) = (Installed::new(), exports(Path::new(debians)));
    let ours = exports(&installed.path("lib/jitd/liblua5.4.so.0"));
    assert!(stock.len() > 150 && ours.is_superset(&stock), "{:?}", stock.difference(&ours));
    // Later releases of 5.4 have the first.
    let added = ["lua_closethread@@LUA_5.4", "luaopen_jitd@@LUA_5.4"];
    assert!(
        ours != stock && ours.difference(&stock).all(|name| added.contains(&&**name)),
        "{ours:?}"
    );
}

#[test]
#[ignore = "needs Debian's liblua and a C++ compiler; run `make test`"]
fn exceptions_and_backtraces_cross_compiled_code_and_the_last_thread_ends_the_process() {
    let installed = Installed::new();
    let (source, program) =
        (repository().join("jitd/tests/operations/embedder.cc"), installed.path("embedder"));
    // A program with an unwinder of its own knows nothing of what is registered with another.
    for flags in [&[][..], &["-static-libgcc", "-static-libstdc++"]] {
        let mut compile = Command::new("c++");
        compile.args(flags).arg(&source).arg(installed.path("lib/jitd/liblua5.4.so.0"));
        succeed(compile.arg("-o").arg(&program));
        let (printed, log) = assert_same_with_liblua(Command::new(&program), &installed);
        assert_eq!(printed, "a whole backtrace\n");
        assert_ran(&log, "local x = 1");
        fs::remove_file(installed.path("log")).unwrap();
    }
}
