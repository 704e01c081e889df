//! Runs a program with and without the JIT, and judges the result.

use crate::case::Case;
use crate::events::{Events, complaint};
use crate::language::{Language, Side};
use crate::process::{self, Run};
use crate::wrong_profile;
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// The executables that are compared.
pub struct Subjects {
    pub language: &'static dyn Language,
    pub tested: PathBuf,
    /// This runs under `JITD=off`.
    pub reference: PathBuf,
    /// A run that takes more has hung. A batch gets as much for every ten programs.
    pub cpu_time: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Crash,
    Hang,
    Mismatch,
    /// Each run of a program leaves more references behind than it does in the interpreter.
    Leak,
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
    /// For each program.
    pub events: Vec<Events>,
    pub rounds: u64,
    /// The rounds that no error ended.
    pub finished_rounds: u64,
    /// For each run of a program, what it has used: forks, threads and the like.
    pub features: Vec<Vec<String>>,
}

/// How often the interpreter must repeat its output before a mismatch is laid on the JIT.
const REPEATS: usize = 3;

/// Starts a line that says how many references each run of a program leaves behind.
const GROWTH: &str = "growth ";

impl Subjects {
    fn cpu_time_of(&self, case: &Case) -> Duration {
        self.cpu_time * case.programs.len().div_ceil(10) as u32
    }

    /// Writes the files that the case reads.
    pub(crate) fn set_up(&self, case: &Case, folder: &Path) -> Result<()> {
        case.write(folder)?;
        let options = case.options.variable();
        if options.contains(wrong_profile::OPTION) {
            let file = folder.join(wrong_profile::FILE);
            // A run that crashes saves none, and the next will show why.
            fs::write(&file, jitd_proto::profile::file_header())?;
            let saving = options.replace("profile=", "sync,save-profile=");
            process::run(
                self.command(Side::Tested),
                folder,
                &saving,
                false,
                self.cpu_time_of(case),
            )?;
            fs::write(&file, wrong_profile::distort(&fs::read(&file)?, case.programs[0].seed)?)?;
        }
        Ok(())
    }

    pub(crate) fn compare(&self, case: &Case, folder: &Path) -> Result<Outcome> {
        self.set_up(case, folder)?;
        let cpu_time = self.cpu_time_of(case);
        let interpret =
            || process::run(self.command(Side::Reference), folder, "off", false, cpu_time);
        let wanted = interpret()?;
        if let Some(Fault { kind, detail }) = abnormal_end(&wanted) {
            let detail = format!("{kind:?} in the interpreter: {detail}");
            let fault = Some(Fault { kind: Kind::BadProgram, detail });
            let events = case.programs.iter().map(|_| Events::default()).collect();
            return Ok(Outcome { fault, events, ..Outcome::default() });
        }
        let jitd = format!("{},log,log-repeats", case.options.variable());
        let got = process::run(
            self.command(Side::Tested),
            folder,
            &jitd,
            case.options.is_paced,
            cpu_time,
        )?;
        let origins = case.programs.iter().map(|program| self.language.origin(program.seed));
        let events = origins.map(|origin| Events::read(&got.stderr, &origin)).collect();
        let complaint =
            || Some(Fault { kind: Kind::Complaint, detail: complaint(&got.stderr)?.into() });
        let mut fault = abnormal_end(&got).or_else(complaint);
        if let (None, Some(detail)) = (&fault, difference(&got, &wanted)) {
            let mut kind = Kind::Mismatch;
            for _ in 0..REPEATS {
                if difference(&interpret()?, &wanted).is_some() {
                    kind = Kind::BadProgram;
                }
            }
            fault = Some(Fault { kind, detail });
        }
        let fault = fault.or_else(|| leak(&got, &wanted));
        let counts = wanted.stdout.lines().filter_map(count_rounds);
        let (finished_rounds, rounds) = counts.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let used = wanted.stdout.lines().filter_map(|line| line.strip_prefix("used "));
        let features =
            used.map(|line| line.split_whitespace().map(String::from).collect()).collect();
        Ok(Outcome { fault, events, rounds, finished_rounds, features })
    }

    pub(crate) fn command(&self, side: Side) -> Command {
        let mut command = Command::new(match side {
            Side::Reference => &self.reference,
            Side::Tested => &self.tested,
        });
        self.language.prepare(&mut command, side);
        command
    }
}

fn abnormal_end(run: &Run) -> Option<Fault> {
    let Some(status) = run.status else {
        return Some(Fault { kind: Kind::Hang, detail: "it ran out of time".into() });
    };
    (!status.success()).then(|| {
        let last_words = complaint(&run.stderr).unwrap_or_default();
        Fault { kind: Kind::Crash, detail: format!("{status} {last_words}") }
    })
}

fn difference(got: &Run, wanted: &Run) -> Option<String> {
    fn lines(run: &Run) -> impl Iterator<Item = &str> {
        run.stdout
            .split('\n')
            .filter(|line| !line.starts_with(GROWTH))
            .chain(["the end of the output"])
    }
    let (number, (got, wanted)) =
        (1..).zip(lines(got).zip(lines(wanted))).find(|(_, (a, b))| a != b)?;
    Some(format!("line {number} is {got:.300} and not {wanted:.300}"))
}

fn leak(got: &Run, wanted: &Run) -> Option<Fault> {
    fn growths(run: &Run) -> impl Iterator<Item = u64> {
        run.stdout.lines().filter_map(|line| line.strip_prefix(GROWTH)?.parse().ok())
    }
    let (got, wanted) = growths(got).zip(growths(wanted)).find(|(got, wanted)| got > wanted)?;
    let detail = format!("each run leaves {got} references and not {wanted}");
    Some(Fault { kind: Kind::Leak, detail })
}

fn count_rounds(line: &str) -> Option<(u64, u64)> {
    let (finished, all) = line.strip_prefix("rounds ")?.split_once(" of ")?;
    finished.parse().ok().zip(all.parse().ok())
}
