//! A panic in the compiler or in a translation costs one unit, and shows only in the log.

use crate::harness::{Folder, assert_has, eventually};
use crate::host::*;
use crate::lua::Lua;
use jitd_agent::ir::{Encoding, Schema};
use jitd_agent::*;
use jitd_compiler::ir::{Block, Unit};

fn schema() -> Schema {
    Schema::new(Encoding::Pair, &[], &[])
}

/// Not even the verifier expects a block that does not exist.
fn damaged_unit() -> Unit {
    let mut unit = Unit::new(schema().into());
    unit.graph.layout.push(Block::from_u32(7));
    unit
}

/// Has a second VM on the agent ask for a unit that fails.
fn fail_to_compile(translate: fn(&mut Request)) {
    let (vm, before) = (Vm::new(agent(), schema(), ()), stats().compile_failures);
    let function = Function::new(FunctionInfo::new(0, "doomed", []));
    if is_jit_on() {
        while vm.tick(&function, 0) != Tick::Compile {}
        vm.compile(&function, 0, translate);
        eventually("the compile fails", || stats().compile_failures > before);
    }
}

#[test]
fn the_compiler_panics_and_goes_on_compiling() {
    for options in ["threads=1", "sync"] {
        let run = survive(options, || {
            (0..3).for_each(|_| fail_to_compile(|b| b.submit(damaged_unit(), vec![])));
            Lua::new().work();
        });
        run.assert_ran_compiled();
        assert_eq!(run.stat("compile_failures"), 3);
        assert_has(&run.log, &["cannot compile doomed ?:0: the compiler panicked at ", ".rs:"]);
    }
}

#[test]
fn a_translation_panics() {
    let run = survive("", || {
        fail_to_compile(|_| panic!("opcode {} is unknown", 99));
        Lua::new().work();
    });
    run.assert_ran_compiled();
    assert_eq!(run.stat("compile_failures"), 1);
    assert_has(&run.log, &["the host panicked at ", "opcode 99 is unknown"]);
}

#[test]
fn the_hosts_own_panics_still_reach_its_hook() {
    let run = play(&Folder::new(), "sync", || {
        std::panic::set_hook(Box::new(|panic| eprintln!("{}", panic.payload_as_str().unwrap())));
        fail_to_compile(|_| panic!("in a translation"));
        std::panic::catch_unwind(|| panic!("elsewhere")).unwrap_err();
    });
    assert_eq!((&*run.finished.stderr, run.stat("compile_failures")), ("elsewhere\n", 1));
}
