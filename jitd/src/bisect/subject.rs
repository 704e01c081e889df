//! The command under test, which runs again and again with the same input and other options.

use super::behaviour::{Behaviour, Ending, Stream};
use super::child;
use super::unit_log::UnitLog;
use crate::scratch::private_folder;
use anyhow::{Context, Result, bail, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Without `--timeout`, a run hangs if it takes this many times as long as the interpreter.
const TIMEOUT_FACTOR: u32 = 20;
const MIN_TIMEOUT: Duration = Duration::from_secs(10);
/// Options whose reports would change the output, or pile up over the runs.
const REPORTS: [&str; 3] = ["log", "stats", "dump"];

/// What to compile, and how.
#[derive(Clone, Default)]
pub struct Selection {
    pub only: Option<RangeInclusive<u64>>,
    pub skipped: Vec<&'static str>,
}

impl Selection {
    pub fn of(units: RangeInclusive<u64>) -> Selection {
        Selection { only: Some(units), skipped: Vec::new() }
    }

    pub fn without(&self, pass: &'static str) -> Selection {
        Selection { only: self.only.clone(), skipped: [&self.skipped[..], &[pass]].concat() }
    }
}

impl Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sync")?;
        match self.only.clone().map(RangeInclusive::into_inner) {
            Some((first, last)) if first == last => write!(f, ",only={first}")?,
            Some((first, last)) => write!(f, ",only={first}..{last}")?,
            None => {}
        }
        self.skipped.iter().try_for_each(|pass| write!(f, ",no={pass}"))
    }
}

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

    /// One for each process that built a unit with this number.
    pub fn dumps_of(&self, number: u64) -> Result<Vec<Vec<u8>>> {
        let ending = format!("-{number:05}.jitd");
        let files = files_in(&self.reports, |name| name.ends_with(&ending))?;
        Ok(files.iter().map(std::fs::read).collect::<io::Result<_>>()?)
    }
}

struct Launcher {
    command: Vec<OsString>,
    /// The user's `JITD` without its reports. Each option is followed by a comma.
    own_options: OsString,
    input: File,
    limit: Duration,
    interrupted: Arc<AtomicBool>,
}

pub struct Subject {
    launcher: Launcher,
    ignored: Vec<Stream>,
    interpreted: Behaviour,
    /// Whether an agent has left a report in some run.
    pub has_agent: bool,
}

impl Subject {
    /// Learns how the command behaves under `off`, and that it does so again.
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

impl Launcher {
    fn new(command: Vec<OsString>, limit: Duration) -> Result<Launcher> {
        let own_options = own_options(&std::env::var_os("JITD").unwrap_or_default())?;
        let mut input = tempfile::tempfile().context("cannot make a temporary file")?;
        if !io::stdin().is_terminal() {
            progress("stdin", "reading it to its end, to give each run the same");
            io::copy(&mut io::stdin(), &mut input).context("cannot save stdin")?;
        }
        // The command has a process group of its own, which Ctrl-C does not reach.
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        // A command that crashes would leave a core in every other run.
        crate::rlimits::disable_core_dumps()?;
        Ok(Launcher { command, own_options, input, limit, interrupted })
    }

    fn variable(&self, options: impl Display) -> OsString {
        [self.own_options.clone(), options.to_string().into()].into_iter().collect()
    }

    /// Returns the folder in which the agents left their reports, too.
    fn run(&mut self, options: &str, dumps: bool) -> Result<(Behaviour, TempDir)> {
        let (reports, mut variable) = (private_folder()?, self.variable(options));
        let dump = dumps.then_some((",dump=", ""));
        for (option, file) in [(",log=", "log-%p"), (",stats=", "stats")].into_iter().chain(dump) {
            variable.extend([option.as_ref(), reports.path().join(file).as_os_str()]);
        }
        self.input.rewind()?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env("JITD", variable).stdin(self.input.try_clone()?);
        Ok((child::run(command, self.limit, &self.interrupted)?, reports))
    }
}

fn own_options(variable: &OsStr) -> Result<OsString> {
    let mut kept = OsString::new();
    for item in variable.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
        let name = item.split(|&byte| byte == b'=').next().unwrap_or_default().trim_ascii();
        let is = |option: &str| name.eq_ignore_ascii_case(option.as_bytes());
        ensure!(!is("off"), "JITD has `off`, so nothing would be compiled; take it out");
        if !item.is_empty() && !REPORTS.into_iter().any(is) {
            kept.extend([OsStr::from_bytes(item), ",".as_ref()]);
        }
    }
    Ok(kept)
}

fn files_in(folder: &TempDir, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut files = folder.path().read_dir()?.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.file_name().to_str().is_some_and(&is_wanted));
    Ok(files.iter().map(|file| file.path()).collect())
}

fn progress(subject: &str, outcome: impl Display) {
    let subject = if subject.is_empty() { "without sync" } else { subject };
    let _ = writeln!(io::stderr(), "  {subject}: {outcome}");
}
