//! Parent and child each have their own code. This test has a process to itself, so that no other
//! test holds a lock at the fork.

#[expect(dead_code, reason = "other tests use the rest")]
#[path = "compiled/rig.rs"]
mod rig;

use crate::rig::*;
use jitd_agent::ir::Encoding;
use jitd_agent::{Assumption, Entry};
use std::cell::RefCell;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Lets the other process go on, and waits until it does the same.
fn meet(mut other: &UnixStream) {
    other.write_all(&[0]).unwrap();
    other.read_exact(&mut [0]).expect("the other process failed");
}

/// Runs `both` in a child and in this process. It gets whether it is the child, and the other.
fn fork(both: impl Fn(bool, &UnixStream)) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    // SAFETY: the child uses the agent, which is made for this, and the C library's allocator.
    let child = unsafe { libc::fork() };
    assert!(child >= 0);
    if child == 0 {
        drop(ours);
        let failed = catch_unwind(AssertUnwindSafe(|| both(true, &theirs))).is_err();
        // SAFETY: ends the child without returning into its copy of the test harness.
        unsafe { libc::_exit(failed.into()) };
    }
    drop(theirs);
    both(false, &ours);
    let mut status = -1;
    // SAFETY: `status` is a place for the result, and the child is ours.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0, "the child failed");
}

/// The inode of the shared memory that the code is in.
fn object_behind(entry: Entry) -> u64 {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let ends_after = |line: &&str| {
        let end = line.split(['-', ' ']).nth(1).unwrap();
        usize::from_str_radix(end, 16).unwrap() > entry.address()
    };
    maps.lines().find(ends_after).unwrap().split_whitespace().nth(4).unwrap().parse().unwrap()
}

#[test]
fn after_a_fork_each_process_patches_and_compiles_alone() {
    let for_parent = Rig::new("threshold=2");
    let another = || Rig::sharing(&for_parent.agent, Encoding::Pair);
    let (for_child, queued) = (another(), another());
    let units = [(0, &for_parent), (1, &for_child)]
        .map(|(key, rig)| (rig, rig.compile(assuming(Assumption::new(0, key), 7))));
    // Children borrow only the pages that are full.
    let fillers = Vec::from_iter((0..200).map(|_| another()));
    let filler = fillers
        .iter()
        .map(|rig| rig.compile(assuming(Assumption::new(8, 0), 9)))
        .collect::<Vec<_>>()[0];
    let objects = RefCell::new(Vec::new());
    for _ in 0..2 {
        fork(|is_child, mut other| match is_child {
            true => other.write_all(&object_behind(filler).to_ne_bytes()).unwrap(),
            false => {
                let mut bytes = [0; 8];
                other.read_exact(&mut bytes).unwrap();
                objects.borrow_mut().push(u64::from_ne_bytes(bytes));
            }
        });
    }
    let objects = objects.take();
    assert!(objects[0] == objects[1] && objects[0] != object_behind(filler), "{objects:?}");
    queued.queue(|b| return_int(b, 8));

    fork(|is_child, other| {
        let own = usize::from(is_child);
        for_parent.agent.invalidate(Assumption::new(0, own), String::new);
        // Both processes put new code at the same addresses.
        assert_eq!(queued.run(queued.entry(), &mut []), 8);
        let fresh = another();
        let entry = fresh.compile(|b| return_int(b, 100 + own as i64));
        meet(other);
        let results = units.map(|(rig, entry)| rig.run(entry, &mut []));
        assert_eq!((results[own], results[1 - own]), (EXITED, 7));
        assert_eq!(fresh.run(entry, &mut []), 100 + own as u64);
        if is_child {
            fork(|is_grandchild, other| {
                if is_grandchild {
                    for_parent.agent.invalidate(Assumption::new(8, 0), String::new);
                }
                meet(other);
                assert_eq!(fillers[0].run(filler, &mut []), if is_grandchild { EXITED } else { 9 });
                assert_eq!(units.map(|(rig, entry)| rig.run(entry, &mut [])), results);
            });
        }
    });
}
