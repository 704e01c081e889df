//! Runs a program with and without the JIT, and judges the result.

use crate::events::Events;
use crate::generate::{self, Size};
use crate::options::Options;
use crate::process::{self, PROGRAM, Run};
use crate::tree::{Node, RUNTIME};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A program, and the options to run it under.
#[derive(Clone)]
pub struct Case {
    pub(crate) program: Node,
    pub(crate) options: Options,
}

impl Case {
    pub fn from_seed(seed: u64, size: Size) -> Case {
        let mut rng = fastrand::Rng::with_seed(seed);
        Case { options: Options::random(&mut rng), program: generate::program(&mut rng, size) }
    }

    pub fn source(&self) -> String {
        format!("{RUNTIME}{}-- JITD={}\n", self.program.text(), self.options.variable())
    }
}

/// The executables that are compared.
pub struct Subjects {
    pub lua: PathBuf,
    /// This runs under `JITD=off`.
    pub reference: PathBuf,
    /// A run that takes more has hung.
    pub cpu_time: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Crash,
    Hang,
    Mismatch,
    /// A compile failed, or something else was written to stderr.
    Complaint,
    /// The interpreter fails too, or disagrees with itself.
    BadProgram,
}

pub struct Fault {
    pub kind: Kind,
    pub detail: String,
}

#[derive(Default)]
pub struct Outcome {
    pub fault: Option<Fault>,
    pub events: Events,
    pub rounds: u64,
    /// The rounds that no error ended.
    pub finished_rounds: u64,
}

/// How often the interpreter must repeat its output before a mismatch is laid on the JIT.
const REPEATS: usize = 3;

impl Subjects {
    pub(crate) fn compare(&self, case: &Case, folder: &Path) -> Result<Outcome> {
        fs::write(folder.join(PROGRAM), case.source())?;
        let interpret = || process::run(&self.reference, folder, "off", false, self.cpu_time);
        let wanted = interpret()?;
        if let Some(Fault { kind, detail }) = abnormal_end(&wanted) {
            let detail = format!("{kind:?} in the interpreter: {detail}");
            let fault = Some(Fault { kind: Kind::BadProgram, detail });
            return Ok(Outcome { fault, ..Outcome::default() });
        }
        let jitd = format!("{},log", case.options.variable());
        let got = process::run(&self.lua, folder, &jitd, case.options.is_paced, self.cpu_time)?;
        let events = Events::read(&got.stderr);
        let complaint = || Some(Fault { kind: Kind::Complaint, detail: events.complaint.clone()? });
        let mut fault = abnormal_end(&got).or_else(complaint);
        if let (None, Some(detail)) = (&fault, difference(&got, &wanted)) {
            let mut kind = Kind::Mismatch;
            for _ in 0..REPEATS {
                if interpret()?.stdout != wanted.stdout {
                    kind = Kind::BadProgram;
                }
            }
            fault = Some(Fault { kind, detail });
        }
        let (finished_rounds, rounds) = count_rounds(&wanted.stdout).unwrap_or_default();
        Ok(Outcome { fault, events, rounds, finished_rounds })
    }
}

fn abnormal_end(run: &Run) -> Option<Fault> {
    let Some(status) = run.status else {
        return Some(Fault { kind: Kind::Hang, detail: "it ran out of time".into() });
    };
    (!status.success()).then(|| {
        let last_words = Events::read(&run.stderr).complaint.unwrap_or_default();
        Fault { kind: Kind::Crash, detail: format!("{status} {last_words}") }
    })
}

fn difference(got: &Run, wanted: &Run) -> Option<String> {
    fn lines(run: &Run) -> impl Iterator<Item = &str> {
        run.stdout.split('\n').chain(["the end of the output"])
    }
    let (number, (got, wanted)) =
        (1..).zip(lines(got).zip(lines(wanted))).find(|(_, (a, b))| a != b)?;
    Some(format!("line {number} is {got:.300} and not {wanted:.300}"))
}

fn count_rounds(output: &str) -> Option<(u64, u64)> {
    let (finished, all) = output.lines().next()?.strip_prefix("rounds ")?.split_once(" of ")?;
    finished.parse().ok().zip(all.parse().ok())
}
