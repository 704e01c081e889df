use crate::PROGRAM;
use crate::harness::*;

fn debug(commands: &[&str]) -> String {
    let folder = Folder::new();
    folder.write("hot.lua", PROGRAM);
    let mut gdb = folder.command("gdb");
    gdb.args(["-nx", "-batch", "-ex", "set breakpoint pending on"]);
    gdb.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    gdb.args(commands.iter().flat_map(|&command| ["-ex", command]));
    gdb.env("JITD", "gdb,sync,threshold=40,socket=none");
    finish(gdb.arg("--args").arg(lua_binary()).args(["hot.lua", "0.5"])).text()
}

#[test]
#[ignore = "needs gdb; run `make test`"]
fn a_breakpoint_on_a_line_fires_and_the_backtrace_reaches_main() {
    let output = debug(&["break hot.lua:10", "run", "backtrace", "delete", "continue"]);
    let frames = ["#0  scramble () at hot.lua:10", "jitd_enter", "luaV_execute", " main ()"];
    assert_has(&output, &frames);
    assert_has(&output, &["x = step(x, i)", "exited normally"]);
}

#[test]
#[ignore = "needs gdb; run `make test`"]
fn code_with_a_breakpoint_in_it_is_still_patched() {
    let output = debug(&[
        "break scaled",
        "break hot.lua:22",
        "ignore 1 999999",
        "ignore 2 999999",
        "run",
        "info breakpoints",
    ]);
    assert_has(&output, &["already hit", "\n2\n", "exited normally"]);
}
