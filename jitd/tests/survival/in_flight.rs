//! The process forks, exits or closes a state while one compile runs and another is queued.

use crate::harness::{eventually, wait_for};
use crate::held_compile::{hold, release};
use crate::host::*;
use crate::lua::Lua;
use std::fs::read_to_string;
use std::thread;

fn with_compiles_in_flight() -> Lua {
    let lua = Lua::new();
    hold(|| println!("{}", lua.total()));
    assert_eq!(stats().compiles, 0);
    let has_queue = |line: &str| line.starts_with("jitd_compile_queue") && !line.ends_with(" 0");
    assert_eq!(agent().metrics().lines().any(has_queue), is_jit_on(), "{}", agent().metrics());
    lua
}

#[test]
fn exit_does_not_wait_for_a_compile() {
    let run = survive("", || _ = with_compiles_in_flight().run("os.exit(7)"));
    assert_eq!((run.finished.status.code(), run.stat("compiles")), (Some(7), 0));
}

#[test]
fn closing_a_state_cancels_its_compiles_and_the_next_state_gets_its_own() {
    let run = survive("", || {
        drop(with_compiles_in_flight());
        release();
        Lua::new().work();
    });
    run.assert_ran_compiled();
    assert!(!run.log.contains("(unit 1)") && !run.log.contains("(unit 2)"), "{}", run.log);
}

#[test]
fn after_a_fork_during_a_compile_both_processes_run_compiled_code() {
    let run = survive("", || {
        let lua = with_compiles_in_flight();
        // SAFETY: the handler is a plain function. Being the later, it runs before the agent's.
        unsafe { libc::pthread_atfork(Some(release), None, None) };
        in_child(|| lua.work());
        lua.work();
    });
    run.assert_ran_compiled();
    assert_eq!(run.stat("compile_failures"), 0);
}

fn has_link_thread() -> bool {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let mut names = tasks.filter_map(|task| read_to_string(task.path().join("comm")).ok());
    names.any(|name| name == "jitd-link\n")
}

#[test]
fn a_compile_on_another_thread_does_not_restart_the_link_under_a_fork() {
    let run = survive("", || {
        let (lua, (sender, started)) = (with_compiles_in_flight(), crossbeam_channel::unbounded());
        eventually("the link runs", || has_link_thread() == is_jit_on());
        let latecomer = thread::spawn(move || {
            let lua = Lua::new();
            eventually("the fork has stopped the link", || !has_link_thread());
            sender.send(std::fs::canonicalize("/proc/thread-self").unwrap()).unwrap();
            lua.total()
        });
        thread::spawn(move || {
            let status = started.recv().unwrap().join("status");
            wait_for(|| match read_to_string(&status) {
                Ok(status) if !status.contains("S (sleeping)") => Err(status),
                _ => Ok(()),
            });
            release();
        });
        in_child(|| {
            assert!(!has_link_thread());
            eventually("the child has a link", || {
                lua.total();
                has_link_thread() == is_jit_on()
            });
            in_child(|| lua.work());
        });
        println!("{}", latecomer.join().unwrap());
        lua.work();
    });
    run.assert_ran_compiled();
}
