//! A small VM whose own JIT is Cranelift. jitd counts, profiles, runs the compiles, installs and patches the code, and
//! tells the tools of it. The manual's `own-jit.md` explains how.
//!
//! `machine` interprets, `plan` decides what to speculate on, and `backend` turns that into machine code.
//!
//! Usage: `cranelift-vm [SECONDS]`, for how long the last program runs.

mod backend;
mod bytecode;
mod machine;
mod plan;

use bytecode::Instruction::*;
use bytecode::{Program, Value};
use jitd_agent::{Agent, Options};
use machine::{Flag, Machine};
use std::time::Duration;

/// Adds register 0 to itself, as often as register 1 says.
const MULTIPLY: Program = Program {
    name: "multiply",
    line: 1,
    code: &[
        Int(2, 0),
        Int(3, 1),
        Subtract(4, 0, 0),
        Add(4, 4, 0),
        Add(2, 2, 3),
        JumpIfLess(3, 2, 1),
        Return(4),
    ],
};

/// Its loop has an instruction that the back end lacks.
const SQUARE: Program = Program {
    name: "square",
    line: 11,
    code: &[Int(2, 0), Int(3, 1), Power(4, 2), Add(2, 2, 3), JumpIfLess(2, 2, 1), Return(4)],
};

/// Counts until the flag is cleared.
const SPIN: Program = Program {
    name: "spin",
    line: 21,
    code: &[Int(2, 0), Int(3, 1), Add(0, 0, 3), ReadFlag(4), JumpIfLess(2, 2, 4), Return(0)],
};

fn main() {
    let seconds = std::env::args().nth(1).map_or(Ok(0.5), |it| it.parse());
    let Some(time) = seconds.ok().and_then(|it| Duration::try_from_secs_f64(it).ok()) else {
        eprintln!("usage: cranelift-vm [SECONDS]");
        std::process::exit(2);
    };
    let agent = Agent::of_process(|| {
        let mut options = Options::from_environment();
        options.vm = "cranelift-vm".into();
        options
    });
    let flag = Flag::new(agent);
    let machine = Machine::new(agent, &flag, [MULTIPLY, SQUARE, SPIN]);

    println!("{:?}", machine.call(0, [Value::int(7), Value::int(100_000)]));
    println!("{:?}", machine.call(0, [Value::float(0.5), Value::int(100_000)]));
    println!("{:?}", machine.call(1, [Value::int(0), Value::int(10_000)]));

    // The compiled loop has the flag as a constant, so only its patchpoint can end it.
    let entries_before = agent.stats().osr_entries;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while agent.stats().osr_entries == entries_before && !agent.is_off() {
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(time);
            flag.clear();
        });
        println!("{:?}", machine.call(2, [Value::int(0); 2]));
    });
}
