//! A VM whose collector moves every object, on the agent's public API alone. Its programs leave the
//! same heap with the JIT as without.
//!
//! `MOVING_VM_SEEDS=N` tries N generated programs instead of the usual few.

mod heap;
mod interpreter;
mod program;
mod translate;

use heap::{Heap, Value};
use interpreter::{Evidence, Machine};
use jitd_agent::{Agent, Options, Stats};
use program::Instruction::{self, *};
use program::{CALLEE, FUNCTIONS};
use std::cell::Cell;

const CALLS: usize = 12;
const EAGER: &str = "sync,threshold=2,verify";

fn start(options: &str, program: &[Vec<Instruction>], allocations: usize) -> Box<Machine> {
    let (parsed, errors) = Options::parse(options);
    assert_eq!(errors, []);
    Machine::new(&Agent::new(parsed), program, Heap::new(allocations))
}

/// Runs the program beside the interpreter, with a collection for so many allocations.
fn agrees(
    name: &str,
    options: &str,
    program: &[Vec<Instruction>],
    allocations: usize,
) -> Box<Machine> {
    let [interpreter, machine] = ["off", options].map(|it| start(it, program, allocations));
    // The pool may take any time over a compile.
    let is_waiting = || !machine.vm.agent().options().sync && stats(&machine).call_entries < 3;
    for call in (0..).take_while(|&call| call < CALLS || is_waiting()) {
        let is_same = machine.main(call % CALLS) == interpreter.main(call % CALLS);
        assert!(is_same, "{name} differs in call {call} under {options}");
        assert_eq!(stats(&machine).compile_failures, 0, "{name} under {options}");
        if call >= CALLS {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    assert!(stats(&machine).call_entries > 0, "{name} was not entered under {options}");
    machine
}

fn stats(machine: &Machine) -> Stats {
    machine.vm.agent().stats()
}

fn generated_programs_agree(options: &str) -> Vec<Stats> {
    let seeds = std::env::var("MOVING_VM_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    let run = |seed| {
        // With more than one allocation to a collection, the paths that do not collect run too.
        let allocations = [1, 1, 3][seed as usize % 3];
        let machine =
            agrees(&format!("seed {seed}"), options, &program::generate(seed), allocations);
        (stats(&machine), machine.evidence)
    };
    let (stats, evidence): (Vec<_>, Vec<_>) = (0..seeds).map(run).unzip();
    let require = |percent: u64, counter: fn(&Evidence) -> &Cell<u32>| {
        let programs = evidence.iter().filter(|it| counter(it).get() > 0).count() as u64;
        assert!(programs * 100 >= percent * seeds, "only {programs} programs, not {percent}%");
    };
    require(90, |it| &it.moves_under_compiled_frames);
    require(20, |it| &it.moves_under_inlined_frames);
    require(5, |it| &it.exits_from_inlined_frames);
    require(5, |it| &it.moves_in_pauses);
    assert!(stats.iter().any(|it| it.osr_entries > 0));
    stats
}

#[test]
fn generated_programs_agree_when_compiled_at_once() {
    generated_programs_agree(EAGER);
}

#[test]
fn generated_programs_agree_when_compiled_from_a_longer_profile() {
    generated_programs_agree("sync,threshold=24,verify");
}

#[test]
fn generated_programs_agree_when_compiled_in_the_background() {
    generated_programs_agree("threshold=2,verify");
}

#[test]
fn generated_programs_agree_under_forced_deopts() {
    let stats = generated_programs_agree(&format!("{EAGER},deopt-every=13"));
    assert!(stats.iter().filter(|it| it.deopts > 0).count() > stats.len() / 2);
}

#[test]
fn generated_programs_agree_under_forced_invalidations() {
    let stats = generated_programs_agree(&format!("{EAGER},invalidate-every=5"));
    assert!(stats.iter().all(|it| it.invalidations > 0));
}

/// The first function runs `before`, then `body` twenty times. The others allocate.
fn looping(before: &[Instruction], body: &[Instruction]) -> Vec<Vec<Instruction>> {
    let repeat = [Repeat(5, before.len() as u32 + 1), Return(1)];
    let mut program = vec![vec![New(1, 0, 0), Return(1)]; FUNCTIONS];
    program[0] = [before, &[Int(5, 20)], body, &repeat].concat();
    program
}

#[test]
fn code_that_names_a_moving_object_stays_installed() {
    let body = [Literal(CALLEE, 1), Move(CALLEE + 1, 1), Call, Move(1, CALLEE)];
    let machine = agrees("a loop of calls", EAGER, &looping(&[], &body), 1);
    let before = stats(&machine);
    let moves = machine.evidence.moves_under_inlined_frames.get();
    machine.main(0);
    // The first of the twenty allocations still has room.
    assert_eq!(machine.evidence.moves_under_inlined_frames.get(), moves + 19);
    let after = stats(&machine);
    assert_eq!((after.compiles, after.deopts), (before.compiles, before.deopts));
    assert_eq!(after.invalidations, 0);
}

#[test]
fn code_keeps_no_object_alive_and_goes_with_it() {
    let body = [Move(CALLEE, 2), Move(CALLEE + 1, 1), Call];
    let machine = start(EAGER, &looping(&[New(2, 1, 1)], &body), 1);
    let image = machine.main(0);
    assert!(machine.evidence.moves_under_inlined_frames.get() > 0);
    assert_eq!(stats(&machine).invalidations, 1);
    let objects = (image.len() - 1 - FUNCTIONS - program::GLOBALS) / heap::OBJECT_WORDS;
    assert_eq!((image[0], objects), (Value::ZERO, FUNCTIONS));
}

#[test]
fn a_pause_in_which_objects_move_is_left() {
    let body = [New(1, 0, 1), CollectIfDue];
    let machine = agrees("a loop of pauses", EAGER, &looping(&[], &body), 1);
    let pauses = machine.evidence.moves_in_pauses.get();
    assert!(pauses > 0 && stats(&machine).deopts >= pauses.into());
}

#[test]
fn an_exit_from_an_inlined_loop_gives_the_caller_its_moved_objects() {
    let mut program = looping(&[], &[GetGlobal(2, 0), Get(2, 2, heap::ORIGIN), New(3, 0, 2)]);
    program.swap(0, 1);
    program[0] = vec![New(2, 0, 1), Literal(CALLEE, 1), Move(CALLEE + 1, 1), Call, Return(2)];
    for period in 20..26 {
        let options = format!("{EAGER},deopt-every={period}");
        let machine = agrees("a call of a loop", &options, &program, 1);
        assert!(machine.evidence.exits_from_inlined_frames.get() > 0);
    }
}
