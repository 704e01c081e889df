//! An exit can be the answer to a lack of memory, so it must get by without the heap.

#[expect(dead_code, reason = "other tests use the rest")]
#[path = "compiled/rig.rs"]
mod rig;

use crate::rig::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Encoding, Mutability, Reason, Schema, Slot};
use jitd_agent::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// How many more allocations this thread is granted.
    static GRANTED: Cell<u64> = const { Cell::new(u64::MAX) };
}

struct Rationed;

#[global_allocator]
static HEAP_OF_THE_TEST: Rationed = Rationed;

// SAFETY: the system's allocator does the work, and any allocation may fail.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if GRANTED.replace(GRANTED.get().saturating_sub(1)) == 0 {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Leaves with the sum of the frames' values.
struct Adder;

impl Host for Adder {
    fn exit(&self, _: &Vm, exit: &Exit) -> Outcome {
        let sum_of = |frame: ExitFrame| frame.slots().map(|(_, value)| value.payload).sum::<u64>();
        Outcome::Leave(exit.frames().map(sum_of).sum())
    }
}

/// Takes one exit with so many allocations granted, and returns the counts after it.
fn exit_with(granted: u64, is_invalidated: bool) -> Stats {
    // With a place to look for a daemon, the agent keeps counts by site.
    let folder = tempfile::tempdir().unwrap();
    let mut rig = Rig::new(&format!("{EAGER},socket={}/absent", folder.path().display()));
    let schema = Schema::of_model(model(Encoding::Pair), &[("heap", Mutability::Mutable)]);
    rig.vm = Vm::new(&rig.agent, schema, Adder);
    let entry = rig.compile(|b| {
        b.assume(Assumption::new(0, 0));
        let answer = b.int(42);
        let answer = b.boxed(INT, answer);
        b.set(Slot(1), answer);
        b.resume_at(1);
        let value = b.get(Slot(0));
        let number = b.require_kind(value, INT, Otherwise::Exit(Reason::Type));
        b.ret(number);
    });
    if is_invalidated {
        rig.agent.invalidate(Assumption::new(0, 0), String::new);
    }
    let mut nil = [0, model(Encoding::Pair).info(NIL).tag];
    GRANTED.set(granted);
    let result = rig.run(entry, &mut nil);
    GRANTED.set(u64::MAX);
    assert_eq!(result, if is_invalidated { 0 } else { 42 });
    assert_eq!(rig.tick(), Tick::Profile, "the code was not discarded");
    rig.agent.stats()
}

#[test]
fn an_exit_survives_the_failure_of_each_allocation_and_loses_only_its_report() {
    for is_invalidated in [false, true] {
        let counts = (0..40).map(|granted| exit_with(granted, is_invalidated));
        let counts: Vec<_> = counts.map(|stats| (stats.deopts, stats.dropped_events)).collect();
        assert!(counts.iter().all(|&(deopts, _)| deopts == 1), "{counts:?}");
        assert_eq!((counts[0], counts[39]), ((1, 1), (1, 0)));
    }
}
