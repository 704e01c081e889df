//! One agent serves many states on many threads.

use crate::host::*;
use crate::lua::Lua;
use std::thread;

const THREADS: u64 = 8;
const STATES: u64 = 10;

/// Each state has a scale of its own, so one that ran another's code would be found out.
fn use_states(thread: u64) -> Vec<String> {
    let results = (0..STATES).map(|state| {
        let lua = Lua::new();
        lua.run(&format!("scale = {}", thread * STATES + state));
        let sum = lua.run("local sum = 0 for _ = 1, 100 do sum = sum + total(3) end return sum");
        format!("{sum} {}", lua.change())
    });
    results.collect()
}

fn on_many_threads(meanwhile: impl FnOnce()) {
    let threads: Vec<_> =
        (0..THREADS).map(|index| thread::spawn(move || use_states(index))).collect();
    meanwhile();
    threads.into_iter().for_each(|thread| println!("{:?}", thread.join().unwrap()));
    Lua::new().work();
}

#[test]
fn each_state_keeps_its_own_code_and_assumptions() {
    let run = survive("sync", || on_many_threads(|| {}));
    run.assert_ran_compiled();
    assert!(run.stat("invalidations") >= THREADS * STATES, "{}", run.log);
    assert_eq!(run.stat("compile_failures"), 0);
}

#[test]
fn states_share_the_pool_and_a_tight_code_limit() {
    for options in ["threads=3", "threads=3,code-limit=8K"] {
        let run = survive(options, || on_many_threads(|| {}));
        run.assert_ran_compiled();
        assert_eq!(run.stat("compile_failures"), 0);
    }
}

#[test]
fn one_thread_forks_while_the_others_compile_and_invalidate() {
    for options in ["threads=3", "sync"] {
        let run = survive(options, || {
            on_many_threads(|| (0..10).for_each(|_| in_child(|| Lua::new().work())));
        });
        run.assert_ran_compiled();
    }
}

#[test]
fn a_thread_with_a_tiny_stack_is_interpreted_and_says_so() {
    let run = survive("sync", || {
        let tiny = thread::Builder::new().stack_size(48 << 10);
        println!("{}", tiny.spawn(|| Lua::new().total()).unwrap().join().unwrap());
    });
    assert!(run.log.contains("inactive: ") && run.log.contains("(stack)"), "{}", run.log);
}
