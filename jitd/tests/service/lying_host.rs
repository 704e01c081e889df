//! A host with a real miscompile. The test program becomes it when `LYING_HOST` is set.
//!
//! It has twenty functions, each of which raises a cell by one and returns the sum of the cell's
//! old and new values. `LYING_HOST=FAULT FUNCTIONS SYMPTOM` says what is wrong with the translation
//! of which of them, and what the program does once all of those have given a wrong result.

use jitd_agent::build::{Flow, FrameSpec, Step};
use jitd_agent::ir::*;
use jitd_agent::*;

const CELLS: AliasClass = AliasClass(1);
const OTHER: AliasClass = AliasClass(2);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_THE_TESTS: extern "C" fn() = run_if_asked;

extern "C" fn run_if_asked() {
    let Ok(plan) = std::env::var("LYING_HOST") else { return };
    let [fault, functions, symptom] = plan.split(' ').collect::<Vec<_>>()[..] else { panic!() };
    let faulty: Vec<u32> = functions.split(',').map(|line| line.parse().unwrap()).collect();
    let agent = Agent::new(Options::from_environment());
    let classes = [("cells", Mutability::Mutable), ("other", Mutability::Mutable)];
    let vm = Vm::new(&agent, Schema::new(Encoding::Pair, &[], &classes), NeverExits);

    let fault_of = |line| if faulty.contains(&line) { fault } else { "none" };
    let wrong: Vec<u32> =
        (1..=20).filter(|&line| total(&vm, line, fault_of(line)) != 100).collect();
    let has_failed = wrong == faulty;
    match symptom {
        "stdout" => println!("the totals\nare {}", if has_failed { "wrong" } else { "right" }),
        "stderr" if has_failed => eprintln!("oops"),
        "status" if has_failed => std::process::exit(3),
        "crash" if has_failed => std::process::abort(),
        "hang" if has_failed => loop {
            std::thread::park();
        },
        _ => {}
    }
    agent.report();
    std::process::exit(0);
}

/// Calls a function ten times.
fn total(vm: &Vm, line: u32, fault: &str) -> u64 {
    let (name, file) = (format!("bump{line}"), "cells.src");
    let function = Function::new(FunctionInfo::new(0, name, [line]).defined_at(file, line));
    let mut cell = 0;
    let call = |_| {
        match vm.cold_count().map(|_| vm.tick(&function, 0)) {
            Some(Tick::Compile) => vm.compile(&function, 0, |b| translate(b, &function, fault)),
            // SAFETY: the unit reads and writes the word at its argument, and nothing else.
            Some(Tick::Enter(entry)) => return unsafe { enter(&raw mut cell as usize, 0, entry) },
            _ => {}
        }
        cell += 1;
        2 * cell - 1
    };
    (0..10).map(call).sum()
}

fn translate(b: &mut Request, function: &Function, fault: &str) {
    if fault == "fatal" {
        std::process::abort();
    }
    b.push_frame(FrameSpec::new(function, &Flow::new(&[Step::new()]).into()));
    let (cell, word) = (b.argument(), |class| Access::new(class, Width::U64, 0));
    let old = b.load(cell, word(CELLS));
    let raised = b.op_int(Op::Iadd, old, if fault == "constant" { 2 } else { 1 });
    b.store(cell, word(if fault == "alias" { OTHER } else { CELLS }), raised);
    let new = b.load(cell, word(CELLS));
    let sum = b.op(Op::Iadd, &[old, new]);
    b.ret(sum);
}

struct NeverExits;

impl Host for NeverExits {
    fn exit(&self, _: &Vm, _: &Exit) -> Outcome {
        unreachable!("the code has no guard, and nothing invalidates it")
    }
}
