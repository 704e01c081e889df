//! The event log, and warnings.

use crate::base::options::{Destination, expand_pid};
use crate::telemetry::quiet_stderr::QuietStderr;
use jitd_proto::printable;
use rustix::io::retry_on_intr;
use rustix::stdio::stderr;
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) fn warn(problem: impl Display) {
    to_stderr(&format!("JITD: {}\n", printable(problem)));
}

/// Passes by the standard library's lock, which a forked child could find held for ever.
pub(crate) fn to_stderr(text: &str) {
    let mut rest = text.as_bytes();
    // There is nowhere left to report that stderr is closed.
    while !rest.is_empty()
        && let Ok(written @ 1..) = retry_on_intr(|| rustix::io::write(stderr(), rest))
    {
        rest = &rest[written..];
    }
}

pub(crate) struct Log {
    /// None unless the program's own options ask for a log.
    destination: Option<Destination>,
    stderr: QuietStderr,
    warning: OneWarning,
}

impl Log {
    pub fn new(destination: Option<Destination>) -> Log {
        Log { destination, stderr: QuietStderr::new(), warning: OneWarning::new() }
    }

    pub fn write(&self, event: &str) {
        let line = format!("jitd: {}\n", printable(event));
        let path = match &self.destination {
            Some(Destination::File(path)) => path,
            Some(Destination::Stderr) => return to_stderr(&line),
            None => return self.stderr.offer(&line),
        };
        // Opened for each line, so that the host never meets our descriptor and a forked child
        // gets its own file.
        let path = expand_pid(path);
        let file = std::fs::File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            self.warning.give(format!("cannot write the log {}: {error}", path.display()));
        }
    }
}

/// Warns of a trouble the first time only.
pub(crate) struct OneWarning(AtomicBool);

impl OneWarning {
    pub const fn new() -> OneWarning {
        OneWarning(AtomicBool::new(false))
    }

    pub fn give(&self, message: String) {
        if !self.0.swap(true, Ordering::Relaxed) {
            warn(message);
        }
    }
}
