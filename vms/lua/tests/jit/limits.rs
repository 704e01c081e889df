//! The JIT stays within what the process has, and stops where it does not pay.

use crate::harness::{JITD_LUA, Process, run};

#[test]
fn a_small_native_stack_still_holds_the_deepest_nesting_of_c_calls() {
    let program = "local function descend(n)
        if n == 0 then return (('x'):gsub('.', function() return descend(3000) end)) end
        return descend(n - 1) .. ''
      end
      print((pcall(descend, 10)))";
    let arguments = ["-c", r#"ulimit -s 512 && exec "$0" -e "$1""#, JITD_LUA, program];
    let run = Process::start("sh", "sync", &arguments).finish();
    assert_eq!(run.stdout, "false\n");
    run.assert_compiled("descend");
}

#[test]
fn chunks_that_keep_dying_stop_being_compiled() {
    let program = "require(\"harness\").mark()
      for _ = 1, 2000 do load('local s = 0 for i = 1, 3000 do s = s + i end')() end";
    let run = run("sync", &["-e", program]);
    let compiles = run.events_after_mark("compile").count();
    assert!((1..500).contains(&compiles), "{compiles} compiles of 2000 chunks");
}

#[test]
fn forced_deopts_of_any_period_leave_the_collector_running() {
    let program = "local weak = setmetatable({ {} }, { __mode = 'v' })
      collectgarbage('incremental', 1000)
      for _ = 1, 1000000 do local garbage = {} end
      print(weak[1], collectgarbage('count') < 10000)";
    for period in 1..=4 {
        let run = run(&format!("sync,threshold=2,deopt-every={period}"), &["-e", program]);
        assert_eq!(run.stdout, "nil\ttrue\n", "deopt-every={period}");
        run.assert_compiled("(command line)");
    }
}
