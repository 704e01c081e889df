//! What one run of a command showed, and how two runs differ.

use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hasher};
use std::process::ExitStatus;
use std::time::Duration;

/// Bytes of each stream that are kept to quote from. The rest is only compared.
const KEPT: usize = 16 << 20;
/// Bytes quoted on each side of a difference.
const CONTEXT: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Default)]
pub struct Output {
    start: Vec<u8>,
    rest: DefaultHasher,
}

impl Output {
    pub fn append(&mut self, bytes: &[u8]) {
        let (kept, rest) = bytes.split_at(bytes.len().min(KEPT - self.start.len()));
        self.start.extend_from_slice(kept);
        self.rest.write(rest);
    }

    fn difference(&self, expected: &Output) -> Option<String> {
        if self.start == expected.start {
            return (self.rest.finish() != expected.rest.finish())
                .then(|| format!("differs after its first {} MiB", KEPT >> 20));
        }
        let at = self.start.iter().zip(&expected.start).take_while(|(a, b)| a == b).count();
        let line = 1 + self.start[..at].iter().filter(|&&byte| byte == b'\n').count();
        Some(format!("line {line} is {} instead of {}", self.quote(at), expected.quote(at)))
    }

    /// The part of a line around a byte.
    fn quote(&self, at: usize) -> String {
        let (before, after) = self.start.split_at(at);
        let before = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let after = after.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let excerpt =
            [&before[before.len().saturating_sub(CONTEXT)..], &after[..after.len().min(CONTEXT)]];
        match excerpt.concat() {
            bytes if bytes.is_empty() => "nothing".into(),
            bytes => format!("{:?}", String::from_utf8_lossy(&bytes)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(ExitStatus),
    KilledAfter(Duration),
}

impl Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ending::Exited(status) => write!(f, "{status}"),
            Ending::KilledAfter(limit) => write!(f, "a timeout after {limit:.1?}"),
        }
    }
}

pub struct Behaviour {
    pub ending: Ending,
    pub stdout: Output,
    pub stderr: Output,
}

impl Behaviour {
    /// Describes the most telling difference, if there is any.
    pub fn difference(&self, expected: &Behaviour, ignored: &[Stream]) -> Option<String> {
        if self.ending != expected.ending {
            return Some(format!("it ends with {} instead of {}", self.ending, expected.ending));
        }
        let streams = [
            (Stream::Stdout, "stdout", &self.stdout, &expected.stdout),
            (Stream::Stderr, "stderr", &self.stderr, &expected.stderr),
        ];
        streams.into_iter().filter(|(stream, ..)| !ignored.contains(stream)).find_map(
            |(_, name, got, expected)| Some(format!("{name} {}", got.difference(expected)?)),
        )
    }
}
