//! Dead code is freed, and cold code is evicted.

use crate::rig::*;
use jitd_agent::ir::{Callee, Operand, Type};
use jitd_agent::{Agent, Assumption, Entry, Function, FunctionInfo, Request, Routine, Tick};
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Barrier;

const LIMIT: u64 = 16 << 10;
const LIMITED: &str = "sync,threshold=2,code-limit=16K";

/// Calls the closure that the unit's argument points to.
const CALL_BACK: Routine =
    Routine::new("call_back", call_back as *const (), &[Operand::Int], Callee::new(Type::Void));

extern "C" fn call_back(work: &&dyn Fn()) {
    work();
}

fn call_back_and_return(b: &mut Request, number: i64) {
    let work = b.argument();
    b.call_routine(&CALL_BACK, &[work]);
    b.resume_at(1);
    return_int(b, number);
}

fn run_with(entry: Entry, work: &dyn Fn()) -> u64 {
    // SAFETY: the unit is from `call_back_and_return`.
    unsafe { jitd_agent::enter(&raw const work as usize, 0, entry) }
}

fn live_bytes(agent: &Agent) -> u64 {
    let metrics = agent.metrics();
    let line = metrics.lines().find(|line| line.starts_with("jitd_code_bytes{")).unwrap();
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

fn new_function() -> Function {
    Function::new(FunctionInfo::new(0, "", [1; 4]))
}

/// Calls a function that returns `number` until it is compiled.
fn heat(rig: &Rig, function: &Function, number: u64) -> Entry {
    for _ in 0..100_000 {
        match rig.vm.tick(function, 0) {
            Tick::Compile => rig.vm.compile(function, 0, |b| return_int(b, number as i64)),
            Tick::Enter(entry) => {
                assert_eq!(rig.run(entry, &mut []), number);
                return entry;
            }
            _ => {}
        }
    }
    panic!("the function is not compiled: {:?}", rig.agent.stats());
}

/// Compiles and retires many functions, and returns the addresses that their code had.
fn churn(rig: &Rig) -> HashSet<usize> {
    let once = |number| {
        let function = new_function();
        let entry = heat(rig, &function, number);
        function.retire();
        entry.address()
    };
    (0..1000).map(once).collect()
}

#[test]
fn the_code_of_retired_functions_is_freed_and_its_memory_used_again() {
    let rig = Rig::new(EAGER);
    let addresses = churn(&rig);
    let stats = rig.agent.stats();
    assert_eq!((stats.compiles, stats.evictions), (1000, 0));
    assert!(stats.peak_code_bytes < 4000 && addresses.len() < 900, "{stats:?}");
}

#[test]
fn invalid_code_is_freed_though_its_function_never_runs_again() {
    // A stack of a usual size may be that of an earlier test, with addresses of its code left on it.
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    thread.spawn(invalidate_and_churn).unwrap().join().unwrap();
}

fn invalidate_and_churn() {
    let (rig, assumption) = (Rig::new(EAGER), Assumption::new(0, 0));
    rig.compile(|b| {
        b.assume(assumption);
        let address = b.argument();
        (0..2000).for_each(|index| b.store(address, word(index), address));
        return_int(b, 0);
    });
    assert!(live_bytes(&rig.agent) > 10_000);
    rig.agent.invalidate(assumption, String::new);
    churn(&rig);
    assert!(live_bytes(&rig.agent) < 4000);
}

#[test]
fn dropping_a_vm_frees_its_code() {
    let rig = Rig::new(EAGER);
    rig.compile(|b| return_int(b, 1));
    let agent = rig.agent.clone();
    assert!(live_bytes(&agent) > 0);
    drop(rig);
    assert_eq!(live_bytes(&agent), 0);
}

#[test]
fn dead_code_stays_while_a_frame_is_in_it() {
    let (rig, assumption) = (Rig::new(EAGER), Assumption::new(0, 0));
    let entry = rig.compile(|b| {
        b.assume(assumption);
        call_back_and_return(b, 1);
    });
    let result = run_with(entry, &|| {
        rig.agent.invalidate(assumption, String::new);
        assert!(!churn(&rig).contains(&entry.address()));
    });
    assert_eq!((result, rig.last_exit().pc), (EXITED, 1));
}

/// Lets threads take turns with a VM, as a global lock would.
struct InTurn<'a>(&'a Rig);

// SAFETY: the test's barriers let one thread use the VM at a time.
unsafe impl Sync for InTurn<'_> {}

#[test]
fn dead_code_stays_while_a_frame_on_another_thread_is_in_it() {
    let (rig, turns) = (Rig::new(EAGER), Barrier::new(2));
    let shared = &InTurn(&rig);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let shared: &InTurn = shared;
            let entry = shared.0.compile(|b| call_back_and_return(b, 7));
            run_with(entry, &|| _ = (turns.wait(), turns.wait()))
        });
        turns.wait();
        rig.function.retire();
        churn(&rig);
        turns.wait();
        assert_eq!(waiter.join().unwrap(), 7);
    });
    // The stack of a thread that has ended is not read.
    churn(&rig);
    assert!(live_bytes(&rig.agent) < 4000);
}

#[test]
fn with_hidden_stacks_code_is_freed_once_its_count_of_frames_is_zero() {
    // As above, so that the stack holds no stale address.
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    thread.spawn(hide_and_release_a_frame).unwrap().join().unwrap();
}

fn hide_and_release_a_frame() {
    let (rig, assumption, count) = (Rig::new(EAGER), Assumption::new(0, 0), Cell::new(0));
    let churn_counted = || {
        for _ in 0..200 {
            let function = new_function();
            while rig.vm.tick(&function, 0) != Tick::Compile {}
            rig.vm.compile(&function, 0, |b| {
                b.frame_count().unwrap();
                return_int(b, 0);
            });
            function.retire();
        }
    };
    rig.vm.note_hidden_stacks();
    rig.compile(|b| {
        b.assume(assumption);
        let symbol = b.frame_count().unwrap();
        count.set(b.address_bound_to(symbol));
        store_words(b, 2000);
    });
    // SAFETY: the word lives as long as the unit, which the test shows to be there still.
    let set_count = |frames: usize| unsafe { (count.get() as *mut usize).write(frames) };
    set_count(1);
    rig.agent.invalidate(assumption, String::new);
    churn_counted();
    assert!(live_bytes(&rig.agent) > 10_000);
    set_count(0);
    churn_counted();
    assert!(live_bytes(&rig.agent) < 4000);
}

#[test]
fn with_hidden_stacks_code_that_does_not_count_its_frames_stays() {
    let rig = Rig::new(EAGER);
    rig.vm.note_hidden_stacks();
    assert_eq!(churn(&rig).len(), 1000);
}

#[test]
fn at_the_limit_cold_code_is_evicted_and_hot_code_stays() {
    let (rig, hot) = (Rig::new(LIMITED), new_function());
    let hot_entry = heat(&rig, &hot, 5000);
    let cold: Vec<Function> = (0..1000).map(|_| new_function()).collect();
    for (number, function) in (0..).zip(&cold) {
        heat(&rig, function, number);
        assert_eq!(rig.vm.tick(&hot, 0), Tick::Enter(hot_entry));
    }
    let stats = rig.agent.stats();
    assert!(
        (LIMIT / 2..=LIMIT).contains(&stats.peak_code_bytes) && stats.evictions > 500,
        "{stats:?}"
    );
    assert_eq!((stats.compiles, stats.compile_failures), (1001, 0));
    heat(&rig, &cold[0], 0);
    assert_eq!(rig.agent.stats().compiles, 1002);
}

#[test]
fn running_code_is_not_evicted() {
    let rig = Rig::new(LIMITED);
    let entry = rig.compile(|b| call_back_and_return(b, 7));
    let functions: Vec<Function> = (0..1000).map(|_| new_function()).collect();
    let result = run_with(entry, &|| functions.iter().for_each(|it| _ = heat(&rig, it, 1)));
    assert_eq!((result, rig.tick()), (7, Tick::Enter(entry)));
    assert!(rig.agent.stats().evictions > 500);
}

fn store_words(b: &mut Request, count: usize) {
    let address = b.argument();
    (0..count).for_each(|index| b.store(address, word(index), address));
    return_int(b, 3);
}

#[test]
fn a_unit_that_needs_most_of_the_limit_gets_it() {
    let rig = Rig::new(LIMITED);
    let functions: Vec<Function> = (0..1000).map(|_| new_function()).collect();
    functions.iter().for_each(|function| _ = heat(&rig, function, 1));
    rig.queue(|b| store_words(b, 2000));
    assert_eq!(rig.agent.stats().compiles, 1000, "it did not fit at first");
    let entry = rig.compile(|b| store_words(b, 2000));
    assert_eq!(rig.run(entry, &mut [0; 2000]), 3);
    assert!(rig.agent.stats().peak_code_bytes <= LIMIT);
}

#[test]
fn a_unit_larger_than_the_limit_is_declined_once() {
    let rig = Rig::new(LIMITED);
    rig.queue(|b| store_words(b, 4000));
    assert!((0..1000).all(|_| matches!(rig.tick(), Tick::Interpret | Tick::Rest(_))));
    assert_eq!((rig.agent.stats().compiles, rig.agent.stats().compile_failures), (0, 1));
}

#[test]
fn functions_that_cannot_all_fit_are_recompiled_ever_more_rarely() {
    let rig = Rig::new(LIMITED);
    let functions: Vec<Function> = (0..400).map(|_| new_function()).collect();
    let compiles_in = |rounds| {
        let before = rig.agent.stats().compiles;
        for function in std::iter::repeat_n(&functions, rounds).flatten() {
            if rig.vm.tick(function, 0) == Tick::Compile {
                rig.vm.compile(function, 0, |b| return_int(b, 1));
            }
        }
        rig.agent.stats().compiles - before
    };
    let (early, _, late) = (compiles_in(200), compiles_in(2000), compiles_in(200));
    assert!(late * 5 < early, "{early}, then {late}");
}

#[test]
fn code_that_is_never_entered_is_evicted_before_it_costs_a_compile() {
    let rig = Rig::new(LIMITED);
    let functions: Vec<Function> = (0..1000).map(|_| new_function()).collect();
    for function in &functions {
        while rig.vm.tick(function, 0) != Tick::Compile {}
        rig.vm.compile(function, 0, |b| return_int(b, 1));
    }
    assert!(rig.agent.stats().compiles >= 998, "{:?}", rig.agent.stats());
}

extern "C" fn run_fiber(work: &&dyn Fn()) {
    work();
}

fn run_on_stack(stack: &mut [u128], work: &dyn Fn()) {
    // SAFETY: the stack is aligned and large enough, and r12 outlasts the call to bring ours back.
    unsafe {
        std::arch::asm!(
            "mov r12, rsp", "mov rsp, rsi", "call {run}", "mov rsp, r12",
            run = sym run_fiber,
            in("rdi") &work,
            in("rsi") stack.as_mut_ptr_range().end,
            out("r12") _,
            clobber_abi("C"),
        );
    }
}

#[test]
fn dead_code_stays_while_its_frame_waits_for_a_fiber() {
    let (on_thread, on_heap) = (&mut [0; 1 << 15], &mut vec![0; 1 << 15]);
    for stack in [&mut on_thread[..], on_heap].map(RefCell::new) {
        let rig = Rig::new(EAGER);
        let entry = rig.compile(|b| call_back_and_return(b, 7));
        let result = run_with(entry, &|| {
            rig.function.retire();
            run_on_stack(&mut stack.borrow_mut(), &|| _ = churn(&rig));
        });
        assert_eq!(result, 7);
    }
}
