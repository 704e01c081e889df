//! The allocator does all that stock Lua's `realloc` does for a program.
//!
//! A test runs the case of its name in `memory/TOPIC.lua`.

use crate::harness::{JITD_LUA, Process, run};
use crate::native::Native;

fn modules(case: &str, expected: &str) {
    let native = Native::build();
    for mode in ["", "sync,threshold=2"] {
        let run = run(mode, &[&native.argument, "memory/modules.lua", case]);
        assert_eq!(run.stdout, expected);
        if !mode.is_empty() {
            run.assert_compiled("modules.lua");
        }
    }
}

fn embedded(case: &str, expected: &str) {
    let run = run("sync", &[&Native::build().argument, "memory/embedded.lua", case]);
    assert_eq!(run.stdout, expected);
    run.check(run.log.contains("compile sum embedded.lua"), "the state had no JIT");
}

fn shortage(case: &str, expected: &str) {
    for limit in ["-v 100000", "-d 40000"] {
        let script = format!(r#"ulimit {limit} && exec "$0" memory/shortage.lua {case}"#);
        let run = Process::start("sh", "sync", &["-c", &script, JITD_LUA]).finish();
        run.check(run.status.success() && run.stdout == expected, &run.stdout);
        let is_compiled =
            |line: &str| line.starts_with("jitd: compile ") && line.contains("shortage.lua");
        run.check(run.log.lines().any(is_compiled) && run.entries() > 0, "no compiled code ran");
    }
}

fn reuse(case: &str, expected: &str) {
    let run = run("sync", &["memory/reuse.lua", case]);
    assert_eq!(run.stdout, expected);
    run.assert_compiled("reuse.lua");
}

macro_rules! topics {
    ($($topic:ident { $($case:ident: $expected:expr,)* })*) => {$(
        mod $topic {
            $(#[test]
            fn $case() {
                super::$topic(stringify!($case), &$expected);
            })*
        }
    )*};
}

const LIMITED_ROUND: &str = "false\tnot enough memory\ntrue\tolder 2500\n";

topics! {
    modules {
        states_share_it_across_threads: "488895\n".repeat(3),
        a_state_outlives_the_first: "488895\n",
        old_sizes_are_wrong: "5000\n",
        a_process_forks_while_a_thread_allocates: "20\n",
        a_limit_wraps_it: super::LIMITED_ROUND.repeat(5),
        a_limit_replaces_it: super::LIMITED_ROUND.repeat(5),
    }
    embedded {
        objects_are_virtual_under_its_allocator: "true\n",
        its_allocator_is_told_of_each_table_that_escapes: "true\n",
        a_limit_holds_however_often_it_is_met: "true\n",
    }
    shortage {
        objects_that_were_virtual_escape: "recovered\n",
        the_collector_is_stopped: "recovered\n",
        a_buffer_follows_small_objects: "recovered\n",
        small_objects_follow_large_ones: "recovered\n",
        objects_are_virtual_again_afterwards: "recovered\n",
    }
    reuse {
        by_larger_classes: "reused\n",
        by_smaller_classes: "reused\n",
        by_medium_blocks: "reused\n",
        by_large_blocks: "reused\n",
        by_small_blocks_after_large_ones: "reused\n",
        with_no_block_damaged: "reused\n",
    }
}
