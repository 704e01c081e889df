//! The event log, and warnings.

use crate::options::{Destination, expand_pid};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Once;

/// Escapes control characters, so that a guest's names stay on one line and do not drive a terminal.
pub(crate) fn one_line(text: impl Display) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        match character.is_control() {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}

pub(crate) fn warn(problem: impl Display) {
    // There is nowhere left to report that stderr is closed.
    let _ = io::stderr().write_all(format!("JITD: {}\n", one_line(problem)).as_bytes());
}

pub(crate) struct Log {
    destination: Option<Destination>,
    warned: Once,
}

impl Log {
    pub fn new(destination: Option<Destination>) -> Log {
        Log { destination, warned: Once::new() }
    }

    pub fn write(&self, event: impl FnOnce() -> String) {
        let Some(destination) = &self.destination else { return };
        let line = format!("jitd: {}\n", one_line(event()));
        let Destination::File(path) = destination else {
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
