//! A tiny NaN-boxed VM with a JIT, on the agent's public API alone.
//!
//! ```text
//! JITD=log,stats cargo run -p jitd-agent --example tiny_vm
//! ```

mod bytecode;
mod interpreter;
mod jit;
mod programs;
#[cfg(test)]
mod random;
#[cfg(test)]
mod tests;
mod translate;
mod value;

use interpreter::Machine;
use jitd_agent::{Agent, Options};
use std::time::Instant;
use value::Value;

fn main() {
    let (off, _) = Options::parse("off");
    for (name, options) in [("interpreted", off), ("with the JIT", Options::from_environment())] {
        let agent = Agent::new(options);
        let (machine, started) =
            (Machine::new(&agent, programs::alternating_squares()), Instant::now());
        let results: Vec<_> = (0..100).map(|_| machine.main(Value::int(40_000))).collect();
        println!("{name}: {:?} in {:.1?}", results[99], started.elapsed());
        agent.report();
    }
}
