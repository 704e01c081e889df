//! Each sort of rule in each pass, run alone. A rule's unit must change, and its twin must come out
//! exactly as it went in. The snapshots show what the units become.

mod control;
mod folding;
mod loops;
mod lowering;
mod params;
mod ranges;
mod redundancy;

use crate::samples::unit;
use jitd_compiler::opt::PIPELINE;
use jitd_compiler::{Unit, verify};

fn blocks(unit: &Unit) -> String {
    unit.to_string().split_once("\n\n").unwrap().1.into()
}

/// The blocks before and after the pass.
#[track_caller]
fn apply(pass: &str, mut unit: Unit) -> (String, String) {
    let before = blocks(&unit);
    verify(&unit).unwrap_or_else(|error| panic!("{error}\n{before}"));
    (PIPELINE.iter().find(|it| it.name == pass).unwrap().run)(&mut unit);
    verify(&unit).unwrap();
    (before, blocks(&unit))
}

/// Fills the `?` in `template` with each rule's text, and with that of its twin.
#[track_caller]
fn twins(pass: &str, template: &str, rules: &[(&str, &str)]) -> String {
    let mut report = String::new();
    for (rule, twin) in rules {
        let (before, after) = apply(pass, unit(&template.replace('?', twin)));
        assert_eq!(before, after, "`{twin}` must be left alone");
        let (before, after) = apply(pass, unit(&template.replace('?', rule)));
        assert_ne!(before, after, "`{rule}` must be transformed");
        let [rule, twin] = [rule, twin].map(|text| text.replace('\n', " /"));
        report += &format!("; with {rule}\n; but not with {twin}\n{after}\n");
    }
    report
}

#[test]
fn every_pass_has_rules_here() {
    let sources = [
        include_str!("control.rs"),
        include_str!("folding.rs"),
        include_str!("loops.rs"),
        include_str!("ranges.rs"),
        include_str!("lowering.rs"),
        include_str!("params.rs"),
        include_str!("redundancy.rs"),
    ];
    for pass in PIPELINE {
        let quoted = format!("{:?}", pass.name);
        assert!(sources.iter().any(|source| source.contains(&quoted)), "{quoted} has no test");
    }
}
