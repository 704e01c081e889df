//! A profile as people read it, in the form that `--json` prints.

use super::files::{Files, Paths};
use super::flame::short_path;
use super::stacks::{Profile, Tier};
use crate::table::{Align::*, Table, WIDTH};
use anyhow::Result;
use jitd_proto::costs::State;
use jitd_proto::message::Place;
use jitd_proto::printable;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

const FUNCTION_ROWS: usize = 10;
const OTHER_ROWS: usize = 5;

#[derive(Serialize)]
pub struct Summary {
    /// `cpu-clock` with perf events, and `cpu-timer` without.
    clock: &'static str,
    samples: u64,
    lost: u64,
    /// The samples whose guest stack reaches its bottom.
    whole_stacks: u64,
    split: BTreeMap<State, u64>,
    functions: Vec<Function>,
    lines: Vec<Line>,
    native: Vec<Native>,
    gaps: BTreeSet<String>,
    #[serde(flatten)]
    paths: Paths,
}

#[derive(Default, Serialize)]
struct Function {
    name: String,
    #[serde(flatten)]
    place: Place,
    /// Those in which it is the innermost of the guest's functions.
    samples: u64,
    /// Of those, the ones in which it is compiled.
    compiled: u64,
    with_callees: u64,
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    place: Place,
    samples: u64,
}

#[derive(Serialize)]
struct Native {
    name: String,
    samples: u64,
}

/// The most samples first.
fn ranked<T>(rows: impl Iterator<Item = T>, samples: impl Fn(&T) -> u64) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| Reverse(samples(row)));
    rows
}

fn location(Place { file, line, .. }: &Place) -> String {
    format!("{}:{line}", short_path(file))
}

impl Summary {
    /// Writes the profile's files, and adds its samples up.
    pub fn new(profile: Profile, files: Files) -> Result<Summary> {
        let (paths, mut split) =
            (files.write(&profile)?, BTreeMap::from(State::ALL.map(|state| (state, 0))));
        let (mut functions, mut whole_stacks) = (BTreeMap::<&Place, Function>::new(), 0);
        let (mut lines, mut native) = (BTreeMap::<Place, u64>::new(), BTreeMap::<&str, u64>::new());
        for (stack, weight) in &profile.stacks {
            let (samples, guests) =
                (weight.samples, stack.frames.iter().filter(|it| it.tier.is_guest()));
            *split.entry(stack.state).or_default() += samples;
            whole_stacks += if stack.is_whole { samples } else { 0 };
            for function in BTreeSet::from_iter(guests.clone().map(|it| &*it.function)) {
                functions.entry(function).or_default().with_callees += samples;
            }
            if let Some(innermost) = guests.clone().next_back() {
                let (Place { function, file, .. }, row) =
                    (&*innermost.function, functions.entry(&innermost.function).or_default());
                row.samples += samples;
                row.compiled += if innermost.tier.is_compiled() { samples } else { 0 };
                *lines.entry(Place::new(function, file, innermost.line)).or_default() += samples;
            }
            if let Some(leaf) = stack.frames.last().filter(|it| it.tier == Tier::Native) {
                *native.entry(&leaf.function.function).or_default() += samples;
            }
        }
        let named = |(place, row): (&Place, Function)| Function {
            name: format!("{} {}:{}", place.function, place.file, place.line),
            place: place.clone(),
            ..row
        };
        Ok(Summary {
            clock: if profile.has_perf_events { "cpu-clock" } else { "cpu-timer" },
            samples: split.values().sum(),
            lost: profile.lost,
            whole_stacks,
            split,
            functions: ranked(functions.into_iter().map(named), |it| it.samples),
            lines: ranked(
                lines.into_iter().map(|(place, samples)| Line { place, samples }),
                |it| it.samples,
            ),
            native: ranked(
                native.into_iter().map(|(name, samples)| Native { name: name.into(), samples }),
                |it| it.samples,
            ),
            gaps: profile.gaps,
            paths,
        })
    }

    fn share(&self, samples: u64) -> String {
        format!("{:.1}%", 100.0 * samples as f64 / self.samples as f64)
    }

    fn tables(&self) -> [Table; 3] {
        let mut functions = Table::new(&[
            ("SELF", Right),
            ("TOTAL", Right),
            ("COMPILED", Right),
            ("FUNCTION", Left),
            ("WHERE", Path),
        ]);
        for it in self.functions.iter().take(FUNCTION_ROWS).filter(|it| it.samples > 0) {
            let (own, total) = (self.share(it.samples), self.share(it.with_callees));
            let compiled = format!("{}%", 100 * it.compiled / it.samples);
            functions.add(&[&own, &total, &compiled, &it.place.function, &location(&it.place)]);
        }
        let mut lines = Table::new(&[("SELF", Right), ("LINE", Path), ("FUNCTION", Left)]);
        for Line { place, samples } in self.lines.iter().take(OTHER_ROWS) {
            lines.add(&[&self.share(*samples), &location(place), &place.function]);
        }
        let mut native = Table::new(&[("SELF", Right), ("NATIVE FUNCTION", Left)]);
        for Native { name, samples } in self.native.iter().take(OTHER_ROWS) {
            native.add(&[&self.share(*samples), name]);
        }
        [functions, lines, native]
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.samples == 0 {
            return writeln!(f, "No samples: the program used hardly any CPU time.");
        }
        let split = Vec::from_iter(self.split.iter().map(|(state, &count)| {
            format!("{}% {}", (200 * count / self.samples).div_ceil(2), state.name())
        }));
        writeln!(f, "{} samples: {}", self.samples, split.join(", "))?;
        if self.lost > 0 {
            writeln!(f, "{} more were lost; try a lower --frequency.", self.lost)?;
        }
        self.gaps.iter().try_for_each(|gap| writeln!(f, "{}", printable(gap)))?;
        for table in self.tables().into_iter().filter(|table| !table.is_empty()) {
            write!(f, "\n{}", table.fit(WIDTH))?;
        }
        let Paths { flame_graph, folded_stacks, pprof } = &self.paths;
        let [graph, stacks, pprof] = [flame_graph, folded_stacks, pprof].map(printable);
        writeln!(f, "\nFlame graph: {graph}\nFolded stacks: {stacks}\nFor pprof: {pprof}")
    }
}
