//! Every opcode compiles: a hot loop that uses it takes no exit once warm.

use crate::harness::run;
use std::collections::BTreeSet;
use std::panic::catch_unwind;

const PROGRAM: &str = "opcodes/main.lua";

/// The opcodes that the bytecode of their own loop contains.
fn opcodes_with_a_loop() -> BTreeSet<String> {
    run("off", &[PROGRAM]).stdout.lines().map(String::from).collect()
}

#[test]
fn each_of_the_83_opcodes_occurs_in_its_loop() {
    assert_eq!(opcodes_with_a_loop().len(), 83);
}

/// `sync` makes the warm-up repeat exactly, so two runs differ only by the measured phase.
fn assert_no_exit_once_warm(opcode: &str) {
    let options = "sync,threshold=100,verify";
    let warm_up = run(options, &[PROGRAM, opcode]);
    let measured = run(options, &[PROGRAM, opcode, "measure"]);
    measured.assert_prints_as(&run("off", &[PROGRAM, opcode, "measure"]));
    measured.assert_compiled(&format!(" {opcode}:"));
    for stat in ["deopts", "invalidations", "compiles"] {
        measured.check(measured.stat(stat) == warm_up.stat(stat), &format!("{stat} once warm"));
    }
    let entries = measured.entries() - warm_up.entries();
    measured.check(entries > 0, "the measured loop was interpreted");
}

#[test]
fn each_opcode_takes_no_exit_once_warm() {
    let mut failed = opcodes_with_a_loop();
    failed.retain(|opcode| catch_unwind(|| assert_no_exit_once_warm(opcode)).is_err());
    assert!(failed.is_empty(), "{failed:?}");
}
