//! The log: a line for each event, in a file or on standard error.
//!
//! A line that keeps coming would bury the others, and writing it would cost more than its event. So after a few
//! times it is written only at its tenth, its hundredth and so on, and once more at the end, each time with its count.

use super::quiet_stderr::QuietStderr;
use crate::base::options::{Destination, Options, expand_pid};
use crate::base::stderr::{self, WarnOnce};
use jitd_proto::printable;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Mutex, TryLockError};

const PLAIN_REPEATS: u64 = 3;
/// With more distinct lines than this, the counts are written and start anew.
const MAX_COUNTED_LINES: usize = 1024;

pub(crate) struct Log {
    /// None unless the program's own options ask for a log. One that the daemon turns on goes to `stderr`.
    destination: Option<Destination>,
    has_all_repeats: bool,
    stderr: QuietStderr,
    warning: WarnOnce,
    /// How often each line has come, and in which process. A `fork` may leave it locked, so nothing waits for it.
    counts: Mutex<(u32, BTreeMap<String, u64>)>,
}

fn is_written_at(count: u64) -> bool {
    count <= PLAIN_REPEATS || 10u64.pow(count.ilog10()) == count
}

impl Log {
    pub fn new(options: &Options) -> Log {
        Log {
            destination: options.log.clone(),
            has_all_repeats: options.log_repeats,
            stderr: QuietStderr::new(),
            warning: WarnOnce::new(),
            counts: Mutex::default(),
        }
    }

    pub fn write(&self, event: &str) {
        if self.has_all_repeats {
            return self.write_line(event, 1);
        }
        let count = self.with_counts(|counts| {
            if counts.len() >= MAX_COUNTED_LINES && !counts.contains_key(event) {
                self.write_totals(counts);
            }
            *counts.entry(event.into()).and_modify(|count| *count += 1).or_insert(1)
        });
        if count.is_none_or(is_written_at) {
            self.write_line(event, count.unwrap_or(1));
        }
    }

    /// Writes the counts that have grown since their lines were last written.
    pub fn flush(&self) {
        self.with_counts(|counts| self.write_totals(counts));
    }

    fn with_counts<T>(&self, work: impl FnOnce(&mut BTreeMap<String, u64>) -> T) -> Option<T> {
        let (process, counts) = &mut *match self.counts.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(guard)) => guard.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        if std::mem::replace(process, std::process::id()) != *process {
            counts.clear();
        }
        Some(work(counts))
    }

    fn write_totals(&self, counts: &mut BTreeMap<String, u64>) {
        for (event, count) in std::mem::take(counts) {
            if !is_written_at(count) {
                self.write_line(&event, count);
            }
        }
    }

    fn write_line(&self, event: &str, count: u64) {
        let times = if count > PLAIN_REPEATS { format!(" [{count} times]") } else { String::new() };
        let line = format!("jitd: {}{times}\n", printable(event));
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
