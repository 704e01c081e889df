//! Reads the units that a run met out of its agents' logs.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct LoggedUnit {
    pub number: u64,
    /// The function, its file and the entry's line.
    pub name: String,
    pub was_skipped: bool,
}

/// Each process numbers its own units, so one number can have several names.
#[derive(Default)]
pub struct UnitLog(BTreeSet<LoggedUnit>);

impl UnitLog {
    pub fn add_file(&mut self, path: &Path) -> io::Result<()> {
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            self.0.extend(parse(&String::from_utf8_lossy(&line?)));
        }
        Ok(())
    }

    /// Returns the units in the order of their numbers.
    pub fn units(&self) -> impl DoubleEndedIterator<Item = &LoggedUnit> {
        self.0.iter()
    }

    pub fn names_of(&self, number: u64) -> BTreeSet<String> {
        self.units().filter(|unit| unit.number == number).map(|unit| unit.name.clone()).collect()
    }
}

/// Parses `jitd: EVENT NAME: DETAIL (unit NUMBER)`. Both a name and a failure's detail may contain
/// `: `, so the name is taken to end at a line number or a closing parenthesis.
fn parse(line: &str) -> Option<LoggedUnit> {
    let (event, number) = line.strip_prefix("jitd: ")?.strip_suffix(')')?.rsplit_once(" (unit ")?;
    let (name, was_skipped) = match event.split_once(' ')? {
        (verb @ ("compile" | "skip"), rest) => (rest.rsplit_once(": ")?.0, verb == "skip"),
        _ => {
            let rest = event.strip_prefix("cannot compile ")?;
            let mut starts = rest.match_indices(": ").map(|(at, _)| &rest[..at]);
            (starts.find(|name| name.ends_with(|c: char| c.is_ascii_digit() || c == ')'))?, false)
        }
    };
    Some(LoggedUnit { number: number.parse().ok()?, name: name.into(), was_skipped })
}
