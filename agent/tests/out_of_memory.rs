//! The JIT stands down while the process has no memory. This test has a process to itself, since it
//! sets a limit for all of it.

#[expect(dead_code, reason = "other tests use the rest")]
#[path = "compiled/rig.rs"]
mod rig;

use jitd_agent::ir::{Encoding, Op, Reason};
use jitd_agent::{Assumption, Request, Tick};
use rig::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[global_allocator]
static ALLOCATOR: jitd_agent::Allocator = jitd_agent::Allocator;

/// No mapping can be made or grown meanwhile.
fn without_memory<T>(work: impl FnOnce() -> T) -> T {
    let usual = getrlimit(Resource::As);
    setrlimit(Resource::As, Rlimit { current: Some(0), ..usual }).unwrap();
    let result = work();
    setrlimit(Resource::As, usual).unwrap();
    result
}

/// Allocates until the heap has had to turn to its reserve.
fn use_up_the_heap(rig: &Rig) -> Vec<Vec<u8>> {
    let mut blocks = Vec::with_capacity(10_000);
    while rig.vm.with_memory_for(0, || ()).is_some() {
        blocks.push(vec![1; 50_000]);
    }
    blocks
}

/// A loop of instructions that takes so many nodes, and returns 1.
fn build_large(b: &mut Request, nodes: usize) {
    while let Some(position) = b.next_instruction() {
        let mut sum = b.argument();
        for _ in 0..if position.pc == 0 { nodes } else { 0 } {
            sum = b.op(Op::Imul, &[sum, sum]);
        }
        if position.pc == 0 { b.continue_at(2) } else { return_int(b, 1) }
    }
}

fn call(rig: &Rig, build: impl FnOnce(&mut Request)) -> Option<u64> {
    match rig.tick() {
        Tick::Compile => rig.translate(build),
        Tick::Enter(entry) => return Some(rig.run(entry, &mut [])),
        _ => {}
    }
    None
}

#[test]
fn nothing_aborts_and_compiling_goes_on_afterwards_any_number_of_times() {
    for options in ["threshold=2", "sync,threshold=2", "sync,threshold=2,gdb"] {
        let first = Rig::new(options);
        let another = || Rig::sharing(&first.agent, Encoding::Pair);
        for round in 0..20 {
            let ([patched, exiting, small, large], assumption) =
                ([(); 4].map(|()| another()), Assumption::new(1, round));
            let entries = [
                patched.compile(assuming(assumption, 1)),
                exiting.compile(|b| b.exit(Reason::Type)),
            ];
            without_memory(|| {
                assert!((0..3).all(|_| call(&large, |b| build_large(b, 20_000)).is_none()));
                let _blocks = use_up_the_heap(&small);
                first.agent.invalidate(assumption, String::new);
                assert_eq!(patched.run(entries[0], &mut []), EXITED);
                assert_eq!(exiting.run(entries[1], &mut []), EXITED);
                assert!((0..100).all(|_| matches!(small.tick(), Tick::Rest(_))));
            });
            wait_until("it compiles again", || call(&small, |b| return_int(b, 2)) == Some(2));
            wait_until("so does the large", || call(&large, |b| build_large(b, 20_000)) == Some(1));
        }
        assert_eq!(first.agent.stats().compile_failures, 0);
        assert_eq!(first.agent.obstacles()[0].name(), "memory");
    }
}
