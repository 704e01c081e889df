//! Assumptions that break before, while and after their code runs.

use crate::rig::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::*;
use jitd_agent::{Agent, Assumption, GuestValue, Options, Request, Routine, Tick};
use std::sync::atomic::{AtomicU64, Ordering};

/// Keeps the sum inside a NaN-boxed integer, however long the loop runs.
const SUM_MASK: i64 = (1 << 40) - 1;

fn watched() -> Assumption {
    Assumption::new(1, 2)
}

/// `for (i, sum, half) = (0, 0, 0.0); !stop; i += 1 { sum += i; half += 0.5; progress = i }`.
fn build_spinning_loop(b: &mut Request, progress: &AtomicU64, stop: &AtomicU64) {
    b.patch_loops();
    b.assume(watched());
    let [progress, stop] = [progress, stop].map(|shared| {
        let symbol = b.symbol(shared.as_ptr() as usize, || "shared".into());
        b.address_of(symbol)
    });
    let volatile = Access::new(AliasClass::FRAME, Width::U64, 0);
    while let Some(position) = b.next_instruction() {
        let next = if position.pc == 0 {
            [b.int(0), b.int(0), b.float(0.0)]
        } else {
            let [i, sum, half] = [(0, INT), (1, INT), (2, FLOAT)].map(|(slot, kind)| {
                let value = b.get(Slot(slot));
                b.require_kind(value, kind, Otherwise::Exit(Reason::Type))
            });
            let stopped = b.load(stop, volatile);
            let goes_on = b.op_int(Op::Ieq, stopped, 0);
            b.require(goes_on, Otherwise::Exit(Reason::Interrupt));
            b.store(progress, volatile, i);
            let (step, sum) = (b.float(0.5), b.op(Op::Iadd, &[sum, i]));
            [
                b.op_int(Op::Iadd, i, 1),
                b.op_int(Op::Iand, sum, SUM_MASK),
                b.op(Op::Fadd, &[half, step]),
            ]
        };
        (0..).zip(next).for_each(|(slot, value)| b.set(Slot(slot), value));
        b.continue_at(1);
    }
}

#[test]
fn a_loop_leaves_with_its_values_when_another_thread_invalidates_it() {
    for (round, encoding) in (1..=20).zip([Encoding::Pair, Encoding::NanBoxed].iter().cycle()) {
        let rig = Rig::encoded("threshold=2,verify", *encoding);
        let (progress, stop) = (AtomicU64::new(0), AtomicU64::new(0));
        let entry = rig.compile(|b| build_spinning_loop(b, &progress, &stop));
        let (agent, handshake) = (&rig.agent, 1000 * round);
        let at_return = std::thread::scope(|scope| {
            let breaker = scope.spawn(|| {
                // Only compiled code writes `progress`, and nothing has yet told it to leave.
                wait_until("the loop runs", || progress.load(Ordering::SeqCst) >= handshake);
                agent.invalidate(watched(), || "test".into());
                let at_return = progress.load(Ordering::SeqCst);
                // Ends a loop that missed the patch, so that the test fails and does not hang.
                wait_until("the loop leaves", || {
                    agent.stats().deopts > 0 || progress.load(Ordering::SeqCst) > at_return + 1000
                });
                stop.store(1, Ordering::SeqCst);
                at_return
            });
            assert_eq!(rig.run(entry, &mut [0; 6]), EXITED);
            breaker.join().unwrap()
        });

        let seen = rig.last_exit();
        assert_eq!((seen.reason, seen.pc), (Reason::Invalidated, 1));
        let i = seen.slots[0].payload;
        assert!(i > handshake && i <= at_return + 2, "left at {i}, patched by {at_return}");
        let sum = (u128::from(i) * u128::from(i - 1) / 2) as u64 & SUM_MASK as u64;
        let expected = [(INT, i), (INT, sum), (FLOAT, (i as f64 / 2.0).to_bits())];
        assert_eq!(seen.slots, expected.map(|(kind, payload)| GuestValue { kind, payload }));
        let stats = agent.stats();
        assert_eq!((stats.compiles, stats.invalidations, stats.patches), (1, 1, 2));
    }
}

#[test]
fn a_change_after_the_read_cancels_the_compile_even_if_it_is_undone() {
    for options in [EAGER, "threshold=2"] {
        let rig = Rig::new(options);
        rig.queue(|b| {
            assuming(watched(), 1)(b);
            rig.agent.invalidate(watched(), || "from A to B".into());
            rig.agent.invalidate(watched(), || "and back".into());
        });
        wait_until("the compile is wanted again", || {
            let tick = rig.tick();
            assert!(!matches!(tick, Tick::Enter(_)));
            tick == Tick::Compile
        });
        rig.translate(assuming(watched(), 2));
        assert_eq!(rig.run(rig.entry(), &mut []), 2);
        assert_eq!((rig.agent.stats().compiles, rig.agent.stats().invalidations), (1, 0));
    }
}

#[test]
fn an_invalidation_that_races_the_pool_never_leaves_stale_code() {
    for delay in 0..200 {
        let rig = Rig::new("threshold=2");
        rig.queue(assuming(watched(), 1));
        let early = (0..delay * 20).find_map(|_| match rig.tick() {
            Tick::Enter(entry) => Some(entry),
            _ => None,
        });
        rig.agent.invalidate(watched(), String::new);
        assert!(!matches!(rig.tick(), Tick::Enter(_)));
        assert!(early.is_none_or(|entry| rig.run(entry, &mut []) == EXITED));
    }
}

#[test]
fn an_invalidation_patches_its_dependents_in_every_vm_and_no_others() {
    let agent = Agent::new(Options::parse(EAGER).0);
    let units = [watched(), watched(), Assumption::new(1, 3)].map(|assumption| {
        let rig = Rig::sharing(&agent, Encoding::Pair);
        (rig.compile(assuming(assumption, 7)), rig)
    });
    let results = || units.each_ref().map(|(entry, rig)| rig.run(*entry, &mut []));
    assert_eq!(results(), [7; 3]);
    agent.invalidate(watched(), String::new);
    assert_eq!(results(), [EXITED, EXITED, 7]);
}

#[test]
fn a_frame_that_waits_on_a_call_leaves_after_it() {
    extern "C" fn change(agent: &Agent) {
        agent.invalidate(watched(), String::new);
    }
    let (address, callee) = (change as *const (), Callee::new(Type::Void));
    let routine = Routine::new("change", address, &[Operand::Int], callee);
    let rig = Rig::new(EAGER);
    let entry = rig.compile(|b| {
        b.assume(watched());
        let agent = b.int(&raw const rig.agent as i64);
        b.call_routine(&routine, &[agent]);
        b.resume_at(2);
        return_int(b, 1);
    });
    assert_eq!(rig.run(entry, &mut []), EXITED);
    let seen = rig.last_exit();
    assert_eq!((seen.reason, seen.pc), (Reason::Invalidated, 2));
}

#[test]
fn code_dies_with_an_object_that_it_names() {
    let (rig, object) = (Rig::new(EAGER), 0x1000);
    rig.vm.remember(object);
    let entry = rig.compile(|b| {
        let symbol = b.object(object, || "object".into());
        let address = b.address_of(symbol);
        b.ret(address);
    });
    assert_eq!(rig.run(entry, &mut []), object as u64);
    rig.vm.object_died(object);
    assert!(!rig.vm.is_remembered(object));
    assert_eq!(rig.run(entry, &mut []), EXITED);
}

extern "C" fn break_assumption(agent: &Agent) {
    agent.invalidate(watched(), || "test".into());
}

#[test]
fn a_call_on_one_path_of_an_instruction_is_followed_by_a_patchpoint() {
    let breaks = Routine::new(
        "break_assumption",
        break_assumption as *const (),
        &[Operand::Int],
        Callee::new(Type::Void),
    );
    for is_call_first in [true, false] {
        let rig = Rig::new(EAGER);
        let entry = rig.compile(|b| {
            b.assume(watched());
            let (other, done, memory) = (b.label(), b.label(), b.argument());
            let agent = b.load(memory, word(0));
            let is_null = b.op_int(Op::Ieq, agent, 0);
            let takes_first = if is_call_first { b.not(is_null) } else { is_null };
            b.require(takes_first, Otherwise::Goto(other));
            for has_call in [is_call_first, !is_call_first] {
                if has_call {
                    b.call_routine(&breaks, &[agent]);
                }
                b.goto(done, &[]);
                b.bind(other);
            }
            b.bind(done);
            b.resume_at(1);
            return_int(b, 1);
        });
        assert_eq!(rig.run(entry, &mut [0]), 1);
        assert_eq!(rig.run(entry, &mut [&raw const rig.agent as u64]), EXITED);
        assert_eq!(rig.last_exit().pc, 1);
    }
}
