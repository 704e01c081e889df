//! The agent's threads exist only while they have work, and keep no process alive.

use crate::harness::{Daemon, Folder, eventually};
use crate::host::*;
use crate::lua::Lua;
use std::fs::{read_dir, read_to_string};
use std::time::Duration;

/// The name of each of the agent's threads, and how often it has gone to sleep.
fn agents_threads() -> Vec<(String, String)> {
    let tasks = read_dir("/proc/self/task").unwrap().flatten();
    let statuses = tasks.filter_map(|task| read_to_string(task.path().join("status")).ok());
    let field = |status: &str, name| {
        status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_string()
    };
    let threads = statuses.map(|it| (field(&it, "Name:"), field(&it, "voluntary_ctxt_switches:")));
    threads.filter(|(name, _)| name.starts_with("jitd-")).collect()
}

/// Waits, with little use of the CPU, until the threads have not changed or woken for a second.
fn settled_threads() -> Vec<String> {
    let mut last = agents_threads();
    eventually("the threads settle", || {
        std::thread::sleep(Duration::from_secs(1));
        let now = agents_threads();
        std::mem::replace(&mut last, now) == last
    });
    last.into_iter().map(|(name, _)| name).collect()
}

fn with_daemon(scenario: fn()) -> Run {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    survive_in(&folder, "", scenario)
}

#[test]
fn an_idle_process_has_none_and_gets_them_back_with_work() {
    let run = survive("", || {
        Lua::new().work();
        eventually("they end", || settled_threads().is_empty());
        Lua::new().work();
    });
    run.assert_ran_compiled();
    assert!(!run.log.contains("on the VM's thread"), "{}", run.log);
}

#[test]
fn an_idle_process_with_a_daemon_has_one_that_never_wakes() {
    let run = with_daemon(|| {
        Lua::new().work();
        eventually("the others end", || settled_threads() == ["jitd-link"]);
    });
    run.assert_ran_compiled();
}

#[test]
fn the_meter_has_no_handler_and_leaves_the_host_its_signal() {
    let run = survive("", || {
        let (lua, signal) = (Lua::new(), jitd_proto::code::PROMPT);
        lua.work();
        let status = read_to_string("/proc/self/status").unwrap();
        println!(
            "{:?}",
            status
                .lines()
                .filter_map(|it| it.strip_prefix("SigCgt:\t"))
                .map(|it| u64::from_str_radix(it, 16).unwrap() >> (signal - 1) & 1)
                .next()
        );
        // SAFETY: the set is plain data, which the calls fill in or read.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigaddset(&mut set, signal);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            libc::kill(libc::getpid(), signal);
            // Only the meter's thread is waiting for it now.
            std::thread::sleep(Duration::from_millis(200));
            println!(
                "{}",
                libc::sigtimedwait(
                    &set,
                    std::ptr::null_mut(),
                    &libc::timespec { tv_sec: 10, tv_nsec: 0 }
                )
            );
        }
    });
    run.assert_ran_compiled();
}

#[test]
fn a_child_ends_with_its_last_own_thread() {
    let run = with_daemon(|| {
        // In the child, this thread is the only one, and it ends by returning.
        let forking = std::thread::spawn(|| {
            let lua = Lua::new();
            lua.work();
            // SAFETY: the child uses the agent, which is made for this, and the C library's allocator.
            let child = unsafe { libc::fork() };
            if child == 0 {
                assert_eq!(agents_threads(), []);
                Lua::new().work();
                // A link that has found no daemon does not stay asleep.
                eventually("it attaches", || {
                    lua.total();
                    !is_jit_on() || settled_threads().contains(&"jitd-link".into())
                });
            }
            child
        });
        let (child, mut status) = (forking.join().unwrap(), -1);
        // SAFETY: `status` is a place for the result, and the child is ours.
        unsafe { libc::waitpid(child, &mut status, 0) };
        println!("{status}");
    });
    run.assert_ran_compiled();
}

#[test]
fn a_fork_does_not_wait_for_a_link_whose_descriptors_the_host_has_reused() {
    let run = with_daemon(|| {
        let lua = Lua::new();
        lua.work();
        settled_threads();
        let (never_readable, _writer) = std::io::pipe().unwrap();
        for number in 10..30 {
            // SAFETY: only the agent has descriptors with these numbers.
            unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&never_readable), number) };
        }
        in_child(|| lua.work());
        lua.work();
    });
    run.assert_ran_compiled();
}
