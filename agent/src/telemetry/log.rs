//! The log: a line for each event, in a file or on standard error.

use super::quiet_stderr::QuietStderr;
use crate::base::options::{Destination, expand_pid};
use crate::base::stderr::{self, WarnOnce};
use jitd_proto::printable;
use std::io::Write;

pub(crate) struct Log {
    /// None unless the program's own options ask for a log. One that the daemon turns on goes to `stderr`.
    destination: Option<Destination>,
    stderr: QuietStderr,
    warning: WarnOnce,
}

impl Log {
    pub fn new(destination: Option<Destination>) -> Log {
        Log { destination, stderr: QuietStderr::new(), warning: WarnOnce::new() }
    }

    pub fn write(&self, event: &str) {
        let line = format!("jitd: {}\n", printable(event));
        let path = match &self.destination {
            Some(Destination::File(path)) => path,
            Some(Destination::Stderr) => return stderr::write(&line),
            None => return self.stderr.offer(&line),
        };
        // Opened for each line, so that the host never meets our descriptor and a forked child
        // gets its own file.
        let path = expand_pid(path);
        let file = std::fs::File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            self.warning.warn(format!("cannot write the log {}: {error}", path.display()));
        }
    }
}
