//! The code depends on the unit and the settings alone.

use crate::samples::*;
use jitd_compiler::{Compiler, Settings, Unit};

#[test]
fn equal_units_give_equal_bytes_whatever_was_compiled_before() {
    let mut used = Compiler::default();
    let verifying = Settings { verify: true, ..Settings::default() };
    for (unit, twin) in random_units().zip(random_units()) {
        let fresh = Compiler::default().compile(twin, Settings::default()).unwrap();
        assert_eq!(used.compile(unit, verifying).unwrap(), fresh);
    }
}

#[test]
fn a_unit_that_was_printed_and_parsed_gives_the_same_bytes() {
    let mut compiler = Compiler::default();
    for unit in random_units() {
        let text = unit.to_string();
        let replayed =
            compiler.compile(text.parse::<Unit>().unwrap(), Settings::default()).unwrap();
        assert!(compiler.compile(unit, Settings::default()).unwrap() == replayed, "{text}");
    }
}
