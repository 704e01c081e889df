//! The command under test. Each trial runs it with other options, and compares what it does with a
//! run under `JITD=off`.

use super::behaviour::{Behaviour, Ending, Stream};
use super::launcher::{Launcher, progress};
use super::selection::Selection;
use super::unit_log::UnitLog;
use anyhow::{Result, bail};
use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Without `--timeout`, a run hangs if it takes this many times as long as the interpreter.
const TIMEOUT_FACTOR: u32 = 20;
const MIN_TIMEOUT: Duration = Duration::from_secs(10);

/// The outcome of one run.
pub struct Trial {
    /// How it differs from a run under `off`.
    pub difference: Option<String>,
    pub log: UnitLog,
    reports: TempDir,
}

impl Trial {
    pub fn is_wrong(&self) -> bool {
        self.difference.is_some()
    }

    /// Returns the dump from each process that built a unit with this number.
    pub fn dumps_of(&self, number: u64) -> Result<Vec<Vec<u8>>> {
        let ending = format!("-{number:05}.jitd");
        let files = files_in(&self.reports, |name| name.ends_with(&ending))?;
        Ok(files.iter().map(std::fs::read).collect::<io::Result<_>>()?)
    }
}

pub struct Subject {
    launcher: Launcher,
    ignored: Vec<Stream>,
    interpreted: Behaviour,
    /// Whether an agent has left a report in some run.
    pub has_agent: bool,
}

impl Subject {
    /// Runs the command twice under `off`, to learn its behaviour and to check that it is
    /// repeatable.
    pub fn new(
        command: Vec<OsString>,
        timeout: Option<Duration>,
        ignored: Vec<Stream>,
    ) -> Result<Subject> {
        let mut launcher = Launcher::new(command, timeout.unwrap_or(Duration::MAX))?;
        let started = Instant::now();
        let (interpreted, reports) = launcher.run("off", false)?;
        if let Ending::KilledAfter(limit) = interpreted.ending {
            bail!("the command takes over {limit:.1?} even with JITD=off; raise --timeout");
        }
        progress("off", interpreted.ending);
        launcher.limit = timeout.unwrap_or((started.elapsed() * TIMEOUT_FACTOR).max(MIN_TIMEOUT));
        let has_agent = !files_in(&reports, |_| true)?.is_empty();
        let mut subject = Subject { launcher, ignored, interpreted, has_agent };
        if let Some(difference) = subject.try_with("off")?.difference {
            bail!(
                "the command is not repeatable: in a second run with JITD=off, {difference}\n\
                 Have it print no times, addresses or random numbers, or use --ignore."
            );
        }
        Ok(subject)
    }

    /// The value of `JITD` that adds `options` to the user's own.
    pub fn variable(&self, options: impl Display) -> OsString {
        self.launcher.variable(options)
    }

    pub fn try_with(&mut self, options: impl Display) -> Result<Trial> {
        self.trial(&options.to_string(), false)
    }

    pub fn try_and_dump(&mut self, selection: &Selection) -> Result<Trial> {
        self.trial(&selection.to_string(), true)
    }

    fn trial(&mut self, options: &str, dumps: bool) -> Result<Trial> {
        let (behaviour, reports) = self.launcher.run(options, dumps)?;
        let difference = behaviour.difference(&self.interpreted, &self.ignored);
        progress(options, if difference.is_some() { "differs" } else { "same" });
        self.has_agent |= !files_in(&reports, |_| true)?.is_empty();
        let mut log = UnitLog::default();
        for file in files_in(&reports, |name| name.starts_with("log-"))? {
            log.add_file(&file)?;
        }
        Ok(Trial { difference, log, reports })
    }
}

fn files_in(folder: &TempDir, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut files = folder.path().read_dir()?.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.file_name().to_str().is_some_and(&is_wanted));
    Ok(files.iter().map(|file| file.path()).collect())
}
