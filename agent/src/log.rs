//! The event log, and warnings.

use crate::options::{Destination, expand_pid};
use jitd_proto::printable;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Once;

pub(crate) fn warn(problem: impl Display) {
    // There is nowhere left to report that stderr is closed.
    let _ = io::stderr().write_all(format!("JITD: {}\n", printable(problem)).as_bytes());
}

pub(crate) struct Log {
    destination: Destination,
    warned: Once,
}

impl Log {
    pub fn new(destination: Destination) -> Log {
        Log { destination, warned: Once::new() }
    }

    pub fn write(&self, event: &str) {
        let line = format!("jitd: {}\n", printable(event));
        let Destination::File(path) = &self.destination else {
            let _ = io::stderr().write_all(line.as_bytes());
            return;
        };
        // Opened for each line, so that the host never meets our descriptor and a forked child
        // gets its own file.
        let path = expand_pid(path);
        let file = std::fs::File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            self.warned
                .call_once(|| warn(format!("cannot write the log {}: {error}", path.display())));
        }
    }
}
