//! Each program means the same with the JIT as without, under every kind of stress.

use crate::bytecode::Instruction::*;
use crate::bytecode::Operator::*;
use crate::bytecode::Source;
use crate::interpreter::{Fault, Machine};
use crate::programs::*;
use crate::value::Value;
use jitd_agent::skipped::optional_passes;
use jitd_agent::{Agent, Options, Stats};
use std::time::{Duration, Instant};

const EAGER: &str = "sync,threshold=2,verify";
/// Compiles once the profile is steady, at a point that repeats.
const STEADY: &str = "sync,threshold=100,verify";

struct Run {
    result: Result<Value, Fault>,
    stats: Stats,
    deepest_exit: usize,
}

fn run(options: &str, program: &[Source], count: i32) -> Run {
    let (parsed, errors) = Options::parse(options);
    assert_eq!(errors, []);
    let agent = Agent::new(parsed);
    let machine = Machine::new(&agent, program.to_vec());
    let result = machine.main(Value::int(count));
    let deadline = Instant::now() + Duration::from_secs(60);
    let was_entered = |stats: Stats| stats.osr_entries + stats.call_entries > 0;
    // The pool may finish its compile after the program has ended.
    while !agent.options().off && !was_entered(agent.stats()) {
        assert!(!agent.options().sync && Instant::now() < deadline, "{options}: nothing entered");
        assert_eq!(machine.main(Value::int(count)), result, "{options}");
    }
    assert_eq!(agent.stats().compile_failures, 0, "{options}");
    Run { result, stats: agent.stats(), deepest_exit: machine.jit.deepest_exit.get() }
}

/// Compares every mode with the interpreter, and returns the run under [`STEADY`].
fn agrees(program: &[Source], count: i32) -> Run {
    let expected = run("off", program, count);
    assert_eq!(expected.stats, Stats::default());
    let check = |options: &str| {
        let run = run(options, program, count);
        assert_eq!(run.result, expected.result, "{options}");
        assert!(run.stats.compiles > 0, "{options}");
        run
    };
    check("");
    check(EAGER);
    for every in [1, 2, 3, 7, 50] {
        assert!(check(&format!("{EAGER},deopt-every={every}")).stats.deopts > 0);
        let forced = check(&format!("{EAGER},invalidate-every={every}")).stats;
        assert!(every > 1 || forced.invalidations > 0);
    }
    for pass in optional_passes() {
        check(&format!("{EAGER},no={pass}"));
    }
    check(&optional_passes().fold(EAGER.into(), |options, pass| format!("{options},no={pass}")));
    check(STEADY)
}

#[test]
fn a_hot_loop_is_entered_mid_run_and_stays_compiled() {
    let run = agrees(&[counting("main", &[], &[Binary(Add, TOTAL, TOTAL, INDEX)])], 3000);
    assert_eq!(run.result, Ok(Value::int(3000 * 2999 / 2)));
    // The one exit is at the return, which had not run.
    assert_eq!((run.stats.compiles, run.stats.osr_entries, run.stats.deopts), (1, 1, 1));
}

#[test]
fn an_integer_that_overflows_becomes_a_float() {
    let body = [int(4, -1_000_000), Binary(Add, TOTAL, TOTAL, 4)];
    assert_eq!(agrees(&[counting("main", &[], &body)], 3000).result, Ok(Value::float(-3e9)));
}

#[test]
fn an_inner_loop_is_entered_at_depth() {
    let body = [
        int(4, 0),
        Binary(Less, 5, 4, INDEX),
        JumpUnless(5, 6),
        Binary(Add, TOTAL, TOTAL, 4),
        Binary(Add, 4, 4, ONE),
        Jump(1),
    ];
    let run = agrees(&[counting("main", &[], &body)], 100);
    assert_eq!(run.result, Ok(Value::int(100 * 99 * 98 / 6)));
    assert!(run.stats.osr_entries > 0);
}

#[test]
fn a_known_callee_is_inlined() {
    let run = agrees(&alternating_squares(), 3000);
    assert!(run.stats.call_entries < 10, "{:?}", run.stats);
}

#[test]
fn a_guard_in_an_inlined_callee_rebuilds_every_frame() {
    let body =
        [Const(4, Value::function(1)), Move(5, INDEX), Call(4), Binary(Sub, TOTAL, 4, TOTAL)];
    let middle =
        vec![Const(1, Value::function(2)), Move(2, 0), Call(1), Binary(Sub, 0, 1, 0), Return(0)];
    let cube = vec![Binary(Mul, 1, 0, 0), Binary(Mul, 0, 1, 0), Return(0)];
    let program = [counting("main", &[], &body), ("middle", middle), ("cube", cube)];
    assert_eq!(agrees(&program, 3000).deepest_exit, 3);
}

#[test]
fn a_recursive_function_is_entered_at_its_start() {
    let fib = vec![
        int(1, 2),
        Binary(Less, 2, 0, 1),
        JumpUnless(2, 4),
        Return(0),
        Const(2, Value::function(0)),
        Binary(Sub, 3, 0, 1),
        Call(2),
        int(1, 1),
        Const(3, Value::function(0)),
        Binary(Sub, 4, 0, 1),
        Call(3),
        Binary(Add, 0, 2, 3),
        Return(0),
    ];
    let run = agrees(&[("fib", fib)], 18);
    assert_eq!(run.result, Ok(Value::int(2584)));
    assert!(run.stats.call_entries > 0);
}

#[test]
fn a_callee_that_changes_a_constant_global_invalidates_its_running_caller() {
    // Rounds the index down to thousands, so the global changes twice in compiled code.
    let update =
        vec![int(1, 1000), Binary(Rem, 1, 0, 1), Binary(Sub, 0, 0, 1), SetGlobal(0, 0), Return(0)];
    let body = [
        Const(4, Value::function(1)),
        Move(5, INDEX),
        Call(4),
        GetGlobal(4, 0),
        Binary(Add, TOTAL, TOTAL, 4),
    ];
    let run = agrees(&[counting("main", &[], &body), ("update", update)], 3000);
    assert_eq!(run.result, Ok(Value::int(1000 * 1000 + 1000 * 2000)));
    assert!(run.stats.invalidations >= 2 && run.stats.patches > 0, "{:?}", run.stats);
}

#[test]
fn a_global_that_keeps_changing_is_loaded_and_stored() {
    let body = [GetGlobal(4, 0), Binary(Add, 4, 4, INDEX), SetGlobal(0, 4), GetGlobal(TOTAL, 0)];
    let run = agrees(&[counting("main", &[SetGlobal(0, TOTAL)], &body)], 3000);
    assert_eq!(run.result, Ok(Value::int(3000 * 2999 / 2)));
    assert_eq!(run.stats.invalidations, 0);
}

#[test]
fn a_routine_that_fails_takes_its_failure_edge() {
    let body = [int(4, 2000), Binary(Sub, 4, 4, INDEX), Binary(Rem, TOTAL, LIMIT, 4)];
    let run = agrees(&[counting("main", &[], &body)], 3000);
    assert_eq!(run.result, Err(Fault { problem: "no remainder", function: "main", pc: 7 }));
    assert_eq!(run.stats.deopts, 0);
}

#[test]
fn code_that_had_not_run_exits_to_the_interpreter() {
    let body = [
        int(4, 2000),
        Binary(Less, 4, INDEX, 4),
        JumpUnless(4, 4),
        Jump(5),
        Const(TOTAL, Value::NIL),
        Binary(Add, TOTAL, TOTAL, ONE),
    ];
    let run = agrees(&[counting("main", &[], &body)], 3000);
    assert_eq!(run.result, Err(Fault { problem: "not a number", function: "main", pc: 10 }));
}

#[test]
fn random_programs_mean_the_same_compiled() {
    for seed in 0..30 {
        let results = |options: &str| {
            let agent = Agent::new(Options::parse(options).0);
            let machine = Machine::new(&agent, crate::random::program(seed));
            let results: Vec<_> = (-10..10).map(|it| machine.main(Value::int(it))).collect();
            (results, agent.stats())
        };
        let (expected, _) = results("off");
        for stress in ["", "threshold=12", "deopt-every=13", "invalidate-every=3"] {
            let (results, stats) = results(&format!("{EAGER},{stress}"));
            assert_eq!((results, stats.compile_failures), (expected.clone(), 0), "{seed} {stress}");
            assert!(stats.call_entries > 0, "{seed} {stress}");
        }
    }
}
