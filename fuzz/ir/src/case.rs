//! A unit with its inputs, and the text of a file test.
//!
//! The file is a unit. Each comment of this form adds a run:
//!
//! ```text
//! ; run: 7 @0=1.5 @512=int:3 => call s0(7), @8=0xff, exit type saw int [f0:4 0=int:3]
//! ```
//!
//! It gives the argument, any words and slots of memory by offset, and after `=>` what must be
//! observed. A word is in decimal or hexadecimal, or is a float that stands for its bits.
//! A comment like `; no: simplify` has the compiler skip that pass.

use crate::world::encoding::fitted;
use crate::world::memory::{FIRST_SLOT, SIZE, cells};
use crate::world::observation::describe;
use crate::world::{Content, Input};
use jitd_compiler::ir::ValueModel;
use jitd_compiler::{Error, Skipped, Unit};
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

#[derive(Clone)]
pub struct Case {
    pub unit: Unit,
    pub skipped: Skipped,
    pub runs: Vec<Run>,
}

#[derive(Clone)]
pub struct Run {
    pub input: Input,
    /// As an [`crate::Observation`] prints.
    pub expected: Option<String>,
}

fn word(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if text.contains('.') || text.ends_with("inf") => text.parse().ok().map(f64::to_bits),
        None => text.parse::<i64>().ok().map(|number| number as u64),
    }
}

/// Writes each word in decimal.
fn normalized(text: &str) -> String {
    let is_mark = |c: char| " ,:=()[]".contains(c);
    let pieces = text.trim().split_inclusive(is_mark).map(|piece| {
        let (token, mark) = piece.split_at(piece.trim_end_matches(is_mark).len());
        word(token).map_or(piece.into(), |word| format!("{}{mark}", word as i64))
    });
    pieces.collect()
}

fn cell(model: &ValueModel, text: &str) -> Option<(usize, Content)> {
    let (offset, content) = text.strip_prefix('@')?.split_once('=')?;
    let offset = offset.parse().ok().filter(|offset| cells(0..SIZE).any(|it| it == *offset))?;
    if offset < FIRST_SLOT {
        return Some((offset, Content::Word(word(content)?)));
    }
    let (name, payload) = content.split_once(':')?;
    let kind = model.all().iter().find(|&kind| model.info(kind).name == name)?;
    let value = fitted(model, kind, word(payload)?);
    (Some(value.payload) == word(payload)).then_some((offset, Content::Value(value)))
}

fn run(model: &ValueModel, text: &str) -> Option<Run> {
    let (input, expected) = text.split_once("=>").map_or((text, None), |(a, b)| (a, Some(b)));
    let mut tokens = input.split_whitespace();
    let argument = word(tokens.next()?)?;
    let memory = tokens.map(|token| cell(model, token)).collect::<Option<_>>()?;
    Some(Run { input: Input { argument, memory }, expected: expected.map(normalized) })
}

impl FromStr for Case {
    type Err = Error;

    fn from_str(text: &str) -> Result<Case, Error> {
        let mut case = Case { unit: text.parse()?, skipped: Skipped::default(), runs: Vec::new() };
        for (text, line) in text.lines().zip(1..) {
            let error = |problem| Error::Syntax { line, column: 1, problem };
            if let Some(pass) = text.strip_prefix("; no:") {
                case.skipped.insert(pass.trim()).map_err(|why| error(why.to_string()))?;
            } else if let Some(text) = text.strip_prefix("; run:") {
                let problem = "expected an argument, then `@OFFSET=WORD` or `@SLOT=KIND:PAYLOAD`";
                let run = run(&case.unit.schema.values, text);
                case.runs.push(run.ok_or_else(|| error(problem.into()))?);
            }
        }
        Ok(case)
    }
}

impl Display for Case {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}", self.unit)?;
        self.skipped.names().try_for_each(|pass| writeln!(f, "; no: {pass}"))?;
        for Run { input, expected } in &self.runs {
            write!(f, "; run: {}", input.argument as i64)?;
            for &(offset, content) in &input.memory {
                write!(f, " @{offset}={}", describe(&self.unit.schema.values, content))?;
            }
            expected.iter().try_for_each(|expected| write!(f, " => {expected}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
