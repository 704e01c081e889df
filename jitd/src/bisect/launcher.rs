//! Starts each run of the command with the same input, its own value of `JITD`, and a fresh folder
//! for its agents' logs.

use super::behaviour::Behaviour;
use super::child;
use crate::scratch::private_folder;
use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use tempfile::TempDir;

/// Options whose reports would change the output, or pile up over the runs.
const REPORTS: [&str; 3] = ["log", "stats", "dump"];

pub struct Launcher {
    command: Vec<OsString>,
    /// The user's `JITD` without its reports. Each option is followed by a comma.
    own_options: OsString,
    input: File,
    pub limit: Duration,
    interrupted: Arc<AtomicBool>,
}

impl Launcher {
    pub fn new(command: Vec<OsString>, limit: Duration) -> Result<Launcher> {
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

    pub fn variable(&self, options: impl Display) -> OsString {
        [self.own_options.clone(), options.to_string().into()].into_iter().collect()
    }

    /// Runs the command once. Returns its behaviour, and the folder in which its agents left their
    /// reports.
    pub fn run(&mut self, options: &str, dumps: bool) -> Result<(Behaviour, TempDir)> {
        let (reports, mut variable) = (private_folder()?, self.variable(options));
        let dump = dumps.then_some((",dump=", ""));
        for (option, file) in
            [(",log=", "log-%p"), (",no-advice,stats=", "stats")].into_iter().chain(dump)
        {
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

/// Prints a line of progress on stderr.
pub fn progress(subject: &str, outcome: impl Display) {
    let subject = if subject.is_empty() { "without sync" } else { subject };
    let _ = writeln!(io::stderr(), "  {subject}: {outcome}");
}
