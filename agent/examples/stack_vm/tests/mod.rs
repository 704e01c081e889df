//! Each program means the same with the JIT as without, at each stage and under every kind of stress.

mod random;
mod tutorial;

use crate::assemble::assemble;
use crate::interpreter::{Fault, Machine};
use crate::jit::Jit;
use crate::value::Value;
use crate::{STAGES, Stage, programs};
use jitd_agent::{Agent, Event, Options, Stats};
use std::sync::{Arc, Mutex};

fn machine(agent: &Agent, source: &str, stage: Stage) -> Machine {
    let program = assemble(source);
    let jit = Jit::new(agent, &program, stage);
    Machine::new(program, Some(jit))
}

struct Run {
    result: Result<Value, Fault>,
    stats: Stats,
    deopts: Vec<String>,
}

/// Checks a program under stress, and then runs it so that it is compiled once its profile is steady.
fn agrees(source: &str, argument: i32) -> Run {
    let run = |agent: &Agent| machine(agent, source, Stage::Inlining).main(Value::int(argument));
    let result = jitd_agent::stress(run).unwrap();
    assert_eq!(Machine::new(assemble(source), None).main(Value::int(argument)), result);

    let (agent, deopts) =
        (Agent::new(Options::parse("sync,threshold=100").0), Arc::new(Mutex::new(vec![])));
    let seen = deopts.clone();
    agent.observe(move |event| {
        if let Event::Deopt { place, reason, .. } = event {
            seen.lock().unwrap().push(format!("{} {reason}", place.function));
        }
    });
    assert_eq!(run(&agent), result);
    Run { result, stats: agent.stats(), deopts: deopts.lock().unwrap().clone() }
}

/// `total` starts at zero, and `body` runs for each `i` below the argument.
fn counting(setup: &str, body: &str) -> String {
    format!("main n i j total: {setup} while i n < do {body} i 1 + =i end total return;")
}

#[test]
fn each_stage_runs_compiled_code_and_gives_the_interpreters_result() {
    let expected = Machine::new(assemble(programs::SERIES), None).main(Value::int(200));
    for stage in STAGES {
        let run = |agent: &Agent| {
            let result = machine(agent, programs::SERIES, stage).main(Value::int(200));
            assert!(stage >= Stage::Osr || agent.stats().osr_entries == 0);
            result
        };
        assert_eq!(jitd_agent::stress(run).unwrap(), expected, "{stage:?}");
    }
}

#[test]
fn a_hot_loop_is_entered_mid_run_and_stays_compiled() {
    let run = agrees(&counting("", "total i + =total"), 3000);
    assert_eq!(run.result, Ok(Value::int(3000 * 2999 / 2)));
    assert_eq!((run.stats.compiles, run.stats.osr_entries), (1, 1));
    assert_eq!(run.deopts, ["main unreached"]);
}

#[test]
fn an_integer_that_overflows_becomes_a_float() {
    let run = agrees(&counting("", "total 1000000 - =total"), 3000);
    assert_eq!((run.result, &*run.deopts[0]), (Ok(Value::float(-3e9)), "main range"));
}

#[test]
fn an_inner_loop_is_entered_at_depth() {
    let run = agrees(&counting("", "0 =j while j i < do total j + =total j 1 + =j end"), 100);
    assert_eq!(run.result, Ok(Value::int(100 * 99 * 98 / 6)));
    assert!(run.stats.osr_entries > 0);
}

#[test]
fn a_guard_in_an_inlined_call_hands_both_frames_back() {
    let source = counting("&cube =C", "C i call =total") + "cube x: x x * x * return;";
    let run = agrees(&source, 1300);
    assert_eq!((run.result, &*run.deopts[0]), (Ok(Value::float(1299f64.powi(3))), "cube range"));
    // Its own code is entered only until its caller has some.
    assert!(run.stats.call_entries < 100, "{:?}", run.stats);
}

#[test]
fn a_recursive_function_is_entered_at_its_start() {
    let run = agrees("fib n: n 2 < if n return end &fib n 1 - call &fib n 2 - call + return;", 18);
    assert_eq!(run.result, Ok(Value::int(2584)));
    assert!(run.stats.call_entries > 0);
}

#[test]
fn a_callee_that_changes_a_constant_global_invalidates_its_running_caller() {
    let source = counting("", "&update i call =j total G + H + =total")
        + "update x: x x 1000 % - =G x x 2000 % - =H 0 return;";
    let run = agrees(&source, 3000);
    assert_eq!(run.result, Ok(Value::int(1000 * 1000 + 1000 * 4000)));
    assert!(run.stats.invalidations >= 2 && run.stats.patches > 0, "{:?}", run.stats);
}

#[test]
fn a_global_that_keeps_changing_is_loaded() {
    let run = agrees(&counting("", "G i + =G G =total"), 3000);
    assert_eq!((run.result, run.stats.invalidations), (Ok(Value::int(3000 * 2999 / 2)), 0));
}

#[test]
fn a_fault_in_the_general_case_leaves_the_unit_with_no_exit() {
    let run = agrees(&counting("", "n 2000 i - % =total"), 3000);
    assert_eq!(run.result, Err(Fault { problem: "no remainder", function: 0, pc: 11 }));
    assert_eq!((run.stats.osr_entries, run.stats.deopts), (1, 0));
}

#[test]
fn code_that_had_not_run_exits_to_the_interpreter() {
    let run = agrees(&counting("", "2000 i < if &main =total end total 1 + =total"), 3000);
    assert_eq!(run.result.unwrap_err().problem, "not a number");
    assert_eq!(run.deopts, ["main unreached"]);
}

#[test]
fn random_programs_mean_the_same_compiled() {
    for seed in 0..24 {
        let (source, stage) = (random::program(seed), STAGES[(seed as usize % 12).min(5)]);
        let results = |agent: &Agent| {
            let machine = machine(agent, &source, stage);
            (-10..10).map(|it| machine.main(Value::int(it))).collect::<Vec<_>>()
        };
        jitd_agent::stress(results).unwrap_or_else(|failure| panic!("{failure}\n{source}"));
    }
}
