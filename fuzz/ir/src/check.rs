//! The properties that every case must have.

use crate::interpret::{Placement, Undefined, early_exits, interpret};
use crate::world::Input;
use crate::{Case, Coverage, Observation, native};
use jitd_compiler::ir::Reason;
use jitd_compiler::opt::{PIPELINE, Pass};
use jitd_compiler::{Compiler, CpuFeatures, Error, Settings, Unit, verify};

/// The passes after which a run may exit at an earlier state than it did.
const HOIST_GUARDS: [&str; 2] = ["hoist_invariants", "predicate_loops"];

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The parser or the verifier refused the case. That is no fault of the compiler's.
    #[error("{0}")]
    Refused(Error),
    /// The case breaks a promise that a host must keep. That is no fault of the compiler's either.
    #[error("the case is undefined: {0}")]
    Undefined(#[from] Undefined),
    #[error("the unit passes the verifier, but does not compile: {0}")]
    Compile(Error),
    #[error("{culprit} is wrong\n  expected: {expected}\n  observed: {observed}")]
    Mismatch { culprit: String, expected: String, observed: String },
}

fn mismatch(culprit: impl ToString, expected: impl ToString, observed: impl ToString) -> Failure {
    let (expected, observed) = (expected.to_string(), observed.to_string());
    Failure::Mismatch { culprit: culprit.to_string(), expected, observed }
}

/// What the unit must do. It is interpreted with two placements of memory, and is undefined if the
/// results differ.
pub fn reference(unit: &Unit, input: &Input) -> Result<Observation, Undefined> {
    let usual = interpret(unit, input, Placement::USUAL, |_| {})?;
    let other = interpret(unit, input, Placement::OTHER, |_| {})?;
    if usual.events == other.events { Ok(usual) } else { Err(Undefined::Unspecified) }
}

fn compile(&Case { ref unit, skipped, .. }: &Case) -> Result<(), Failure> {
    let settings =
        Settings { cpu: CpuFeatures { sse41: true, avx: true, bmi2: true }, verify: true, skipped };
    Compiler::default().compile(unit.clone(), settings).map(drop).map_err(Failure::Compile)
}

/// Compares machine code with the interpreter, and the interpreter with what the case expects.
pub fn check(case: &Case, coverage: &mut Coverage) -> Result<(), Failure> {
    verify(&case.unit).map_err(Failure::Refused)?;
    let mut references = Vec::new();
    for run in &case.runs {
        let count = |op| coverage.executed[op as usize] += 1;
        let reference = interpret(&case.unit, &run.input, Placement::USUAL, count)?;
        if let Some(expected) = run.expected.as_ref().filter(|&it| *it != reference.to_string()) {
            return Err(mismatch("the interpreter or the test", expected, reference));
        }
        coverage.add_run(&reference);
        references.push(reference);
    }
    coverage.add_unit(&case.unit);
    // SAFETY: the interpreter has just gone through each run.
    let observations = unsafe { native::run(case) };
    let Some(observations) = observations else {
        // The agent only logs the error, so get it from the compiler.
        compile(case)?;
        return Err(mismatch("the agent", "installed code", "none"));
    };
    let first_difference = |references: &[Observation]| {
        let mut runs = references.iter().zip(&observations);
        let (expected, observed) = runs.find(|(reference, it)| !reference.allows(it))?;
        Some(mismatch("the back end", expected, observed))
    };
    if first_difference(&references).is_none() {
        return Ok(());
    }
    let references = follow_passes(case, PIPELINE, |_| Ok(()))?;
    coverage.tally("units that left at a hoisted guard");
    first_difference(&references).map_or(Ok(()), Err)
}

/// Interprets the unit after each pass, and fails at the first that changes a result.
pub fn first_wrong_pass(case: &Case, passes: &[Pass]) -> Result<(), Failure> {
    follow_passes(case, passes, |_| Ok(())).map(drop)
}

/// Returns what each run must show after the last pass.
fn follow_passes(
    case: &Case,
    passes: &[Pass],
    mut after_pass: impl FnMut(&Unit) -> Result<(), Failure>,
) -> Result<Vec<Observation>, Failure> {
    let references = case.runs.iter().map(|run| reference(&case.unit, &run.input));
    let mut references = references.collect::<Result<Vec<_>, _>>()?;
    let mut unit = case.unit.clone();
    for (pass, number) in passes.iter().zip(1..) {
        let culprit = || format!("pass {number}, {},", pass.name);
        let unhoisted = HOIST_GUARDS.contains(&pass.name).then(|| unit.clone());
        if !case.skipped.contains(pass.name) {
            (pass.run)(&mut unit);
        }
        verify(&unit).map_err(|error| mismatch(culprit(), "valid IR", error))?;
        for (run, expected) in case.runs.iter().zip(&mut references) {
            let is_early_exit = |observed: &Observation| {
                let mut exits = unhoisted.iter().flat_map(|unit| early_exits(unit, &run.input));
                observed.exit_reason().is_some_and(Reason::is_failed_speculation)
                    && exits.any(|exit| exit.leaves_like(observed))
            };
            match interpret(&unit, &run.input, Placement::USUAL, |_| {}) {
                Ok(observed) if expected.allows(&observed) => {}
                Ok(observed) if is_early_exit(&observed) => *expected = observed,
                Ok(observed) => return Err(mismatch(culprit(), expected, observed)),
                Err(undefined) => return Err(mismatch(culprit(), expected, undefined)),
            }
        }
        after_pass(&unit)?;
    }
    Ok(references)
}

/// Returns the unit's text, once that has been read back as a valid unit that prints alike.
fn round_trip(unit: &Unit) -> Result<String, Failure> {
    let text = unit.to_string();
    match text.parse::<Unit>().and_then(|parsed| verify(&parsed).map(|()| parsed.to_string())) {
        Ok(again) if again == text => Ok(text),
        Ok(again) => Err(mismatch("the text form", text, again)),
        Err(error) => Err(mismatch("the text form", text, error)),
    }
}

/// Follows the unit through the pipeline. After each pass it must mean the same, and read back
/// from its text. This costs several times as much as [`check`].
pub fn check_passes(case: &Case, coverage: &mut Coverage) -> Result<(), Failure> {
    let (mut before, mut index) = (round_trip(&case.unit)?, 0);
    coverage.tally("units followed through each pass");
    follow_passes(case, PIPELINE, |unit| {
        let after = round_trip(unit)?;
        coverage.changed[index] += u64::from(after != before);
        (before, index) = (after, index + 1);
        Ok(())
    })
    .map(drop)
}

/// Makes every check on a case's text, which may be anything. An error says where it is, a unit
/// that passes the verifier compiles, and one that is also defined runs correctly.
pub fn examine(text: &str, coverage: &mut Coverage) -> Result<(), Failure> {
    let case: Case = text.parse().map_err(|error| {
        coverage.tally("texts refused by the parser");
        match error {
            Error::Syntax { line, column, .. } if is_within(text, line, column) => {
                Failure::Refused(error)
            }
            _ => mismatch("the parser", "an error with a place in the text", error),
        }
    })?;
    verify(&case.unit)
        .inspect_err(|_| coverage.tally("texts refused by the verifier"))
        .map_err(Failure::Refused)?;
    round_trip(&case.unit)?;
    compile(&case)?;
    for run in &case.runs {
        reference(&case.unit, &run.input)
            .inspect_err(|_| coverage.tally("texts that compile but are undefined"))?;
    }
    check(&case, coverage)?;
    check_passes(&case, coverage)
}

fn is_within(text: &str, line: usize, column: usize) -> bool {
    let line = line.checked_sub(1).and_then(|index| text.lines().nth(index));
    line.is_some_and(|line| (1..=line.chars().count() + 1).contains(&column))
}
