//! Compares two profiles, by their folded stacks.
//!
//! Two releases of a program have their functions at other lines, and may have compiled others. So lines and tiers are
//! left out. And two profiles seldom have as many samples, so shares are compared.

use super::files::Output;
use super::flame;
use crate::table::{Align::*, Table, WIDTH};
use anyhow::{Context, Result, ensure};
use inferno::flamegraph;
use jitd_proto::printable;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::Read;
use std::path::Path;

const ROWS: usize = 10;
const MAX_FILE_BYTES: u64 = 256 << 20;
const LEGEND: &str = "Widths are those of the second profile. Red: a function's own share has grown. Blue: it has shrunk.";

#[derive(Serialize)]
pub struct Difference {
    samples: [u64; 2],
    /// The largest changes first.
    functions: Vec<Change>,
    flame_graph: String,
}

/// A function's own share of each profile, in percent.
#[derive(Serialize)]
struct Change {
    name: String,
    before: f64,
    after: f64,
}

/// A frame without its tier and its line, and whether it has had a line, as only a guest's has.
fn function_of(frame: &str) -> (&str, bool) {
    let frame = ["_[j]", "_[i]"].iter().find_map(|mark| frame.strip_suffix(mark)).unwrap_or(frame);
    match frame.rsplit_once(':') {
        Some((function, line)) if line.parse::<u32>().is_ok() => (function, true),
        _ => (frame, false),
    }
}

#[derive(Default)]
struct Counts {
    stacks: BTreeMap<String, [u64; 2]>,
    functions: BTreeMap<String, [u64; 2]>,
    samples: [u64; 2],
}

impl Counts {
    /// `name` is a file of folded stacks, or its prefix.
    fn read(&mut self, side: usize, name: &Path) -> Result<()> {
        let path = if name.is_file() { name.into() } else { name.with_added_extension("folded") };
        let mut bytes = Vec::new();
        let read = std::fs::File::open(&path)
            .and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        let length = read.with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            length as u64 <= MAX_FILE_BYTES,
            "{} is over {} MiB",
            path.display(),
            MAX_FILE_BYTES >> 20
        );
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
        for (line, number) in
            text.split(['\n', '\r']).map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty())
        {
            let parts = line
                .rsplit_once(char::is_whitespace)
                .and_then(|(stack, count)| Some((stack, count.parse::<u32>().ok()?)));
            let (stack, count) = parts.with_context(|| {
                format!(
                    "{}:{number} is no stack with a count; give the PREFIX.folded of each profile",
                    path.display()
                )
            })?;
            self.add(side, stack.trim_end(), count.into());
        }
        ensure!(self.samples[side] > 0, "{} has no samples", path.display());
        Ok(())
    }

    fn add(&mut self, side: usize, stack: &str, count: u64) {
        let stack = printable(stack);
        let frames = Vec::from_iter(stack.split(';').map(function_of));
        let (innermost, _) = frames.iter().rfind(|(_, is_guest)| *is_guest).unwrap_or(&frames[0]);
        self.functions.entry(innermost.to_string()).or_default()[side] += count;
        self.stacks.entry(Vec::from_iter(frames.iter().map(|it| it.0)).join(";")).or_default()
            [side] += count;
        self.samples[side] += count;
    }
}

impl Difference {
    /// Writes a flame graph of the change to `PREFIX.diff.svg`.
    pub fn between(before: &Path, after: &Path, prefix: &Path) -> Result<Difference> {
        let mut counts = Counts::default();
        counts.read(0, before)?;
        counts.read(1, after)?;
        let Counts { stacks, functions, samples } = counts;
        let scale = samples[1] as f64 / samples[0] as f64;
        let lines = stacks
            .iter()
            .map(|(stack, [old, new])| format!("{stack} {} {new}", (*old as f64 * scale).round()));
        let (lines, mut options) =
            (Vec::from_iter(lines), flame::options("Change in CPU time", LEGEND));
        let flame_graph = Output::create(prefix, "diff.svg")?.write(|file| {
            flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), file)
        })?;

        let change = |(name, counts): (String, [u64; 2])| {
            let [before, after] =
                [0, 1].map(|side| 100.0 * counts[side] as f64 / samples[side] as f64);
            Change { name, before, after }
        };
        let mut functions = Vec::from_iter(functions.into_iter().map(change));
        functions.sort_by(|a, b| (b.after - b.before).abs().total_cmp(&(a.after - a.before).abs()));
        Ok(Difference { samples, functions, flame_graph })
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(&[
            ("CHANGE", Right),
            ("BEFORE", Right),
            ("AFTER", Right),
            ("FUNCTION", Left),
        ]);
        for Change { name, before, after } in self.functions.iter().take(ROWS) {
            table.add(&[
                &format!("{:+.1}", after - before),
                &format!("{before:.1}%"),
                &format!("{after:.1}%"),
                name,
            ]);
        }
        let [before, after] = self.samples;
        writeln!(
            f,
            "Each function's own share of {before} samples before, and of {after} after:\n"
        )?;
        writeln!(f, "{}\nFlame graph: {}", table.fit(WIDTH), printable(&self.flame_graph))
    }
}
