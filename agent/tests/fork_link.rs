//! A forked child is another process to the daemon. This test has a process to itself, so that the
//! child inherits no other test's agent.

#[path = "compiled/fake_daemon.rs"]
mod fake_daemon;
#[expect(dead_code, reason = "other tests use the rest")]
#[path = "compiled/rig.rs"]
mod rig;

use fake_daemon::FakeDaemon;
use jitd_agent::ir::Reason;
use jitd_proto::counters::{Counter, Gauge};
use rig::*;
use std::io::Read;

#[test]
fn a_child_attaches_by_itself_and_counts_from_zero() {
    let daemon = FakeDaemon::new();
    let rig = Rig::new(&daemon.options);
    let entry = rig.compile(|b| b.exit(Reason::Interrupt));
    let deopt = |times| (0..times).for_each(|_| _ = rig.run(entry, &mut []));
    deopt(5);
    let mut parent = daemon.accept();
    let (mut parent_is_done, parent_lives) = std::io::pipe().unwrap();

    // SAFETY: the child uses the agent, which is made for this, and the C library's allocator.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        drop(parent_lives);
        deopt(2);
        let _ = parent_is_done.read(&mut [0]);
        // SAFETY: ends the child without returning into its copy of the test harness.
        unsafe { libc::_exit(0) };
    }
    let mut child = daemon.accept();
    assert_ne!(child.attach.instance, parent.attach.instance);
    assert!(child.attach.history.is_empty());
    while child.next_site().count != 2 {}
    let page = child.page.read();
    assert_eq!((page.deopts(), page.counter(Counter::Compiles)), (2, 0));
    assert_eq!(page.gauge(Gauge::CodeBytes), rig.agent.stats().code_bytes);

    deopt(1);
    while parent.next_site().count != 6 {}
    assert_eq!((parent.page.read().deopts(), child.page.read().deopts()), (6, 2));
    drop(parent_lives);
    // SAFETY: the child is ours, and its status is not wanted.
    assert_eq!(unsafe { libc::waitpid(pid, std::ptr::null_mut(), 0) }, pid);
}
