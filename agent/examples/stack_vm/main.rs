//! A small NaN-boxed stack VM that gets a JIT in steps. `docs/tutorial.md` walks through it.
//!
//! ```text
//! cargo run --release -p jitd-agent --example stack_vm
//! ```

#![deny(unsafe_code)]

mod assemble;
mod bytecode;
mod interpreter;
mod jit;
mod programs;
#[cfg(test)]
mod tests;
mod value;

use interpreter::Machine;
use jit::Jit;
use jitd_agent::{Agent, Options};
use std::time::{Duration, Instant};
use value::Value;

/// How far the tutorial has come. A real VM would keep only the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Counters,
    Translation,
    Guards,
    Osr,
    Assumptions,
    Inlining,
}

const STAGES: [Stage; 6] = {
    use Stage::*;
    [Counters, Translation, Guards, Osr, Assumptions, Inlining]
};

/// The median of five runs, each from a cold start.
fn time(agent: &Agent, stage: Option<Stage>) -> (Duration, Value) {
    let mut runs = [(); 5].map(|()| {
        let (program, started) = (assemble::assemble(programs::SERIES), Instant::now());
        let jit = stage.map(|stage| Jit::new(agent, &program, stage));
        let result = Machine::new(program, jit).main(Value::int(500_000));
        (started.elapsed(), result.expect("the program has no fault"))
    });
    runs.sort_by_key(|run| run.0);
    runs[2]
}

fn main() {
    let agent = Agent::new(Options::from_environment());
    let (interpreted, result) = time(&agent, None);
    println!("{:<12} {interpreted:>8.1?}          = {result:?}", "Interpreter");
    for stage in STAGES {
        let (time, result) = time(&agent, Some(stage));
        let gain = interpreted.as_secs_f64() / time.as_secs_f64();
        println!("{:<12} {time:>8.1?} {gain:>6.2}x  = {result:?}", format!("{stage:?}"));
    }
    agent.report();
}
