//! A profile as people read it, in the form that `--json` prints.

use super::counts::{Category, SampleCounts};
use crate::table::{Align::*, Table};
use anyhow::{Context, Result, ensure};
use inferno::flamegraph::{self, color::MultiPalette};
use jitd_proto::message::Place;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

const ROWS: usize = 10;
const WIDEST_CELL: usize = 70;
const CATEGORIES: [(Category, &str); 4] = [
    (Category::Compiled, "compiled"),
    (Category::Interpreter, "interpreter"),
    (Category::Runtime, "runtime"),
    (Category::Compiler, "compiler"),
];

/// The files for the flame graph and the folded stacks. They are opened before sampling, so that a
/// bad path fails early, and truncated only afterwards, so that a failed run keeps an earlier
/// profile.
pub struct Files([(PathBuf, File); 2]);

impl Files {
    pub fn create(prefix: &Path) -> Result<Files> {
        ensure!(
            !prefix.as_os_str().as_encoded_bytes().ends_with(b"/"),
            "--files takes the start of a file's name, such as {}profile",
            prefix.display()
        );
        let create = |extension| {
            let path = prefix.with_added_extension(extension);
            let file = File::options().write(true).create(true).truncate(false).open(&path);
            let file = file.with_context(|| format!("cannot write {}", path.display()));
            file.map(|file| (path, file))
        };
        Ok(Files([create("svg")?, create("folded")?]))
    }
}

#[derive(Serialize)]
pub struct Summary {
    clock: &'static str,
    samples: u64,
    lost: u64,
    split: BTreeMap<Category, u64>,
    functions: Vec<Function>,
    lines: Vec<Line>,
    flame_graph: String,
    folded_stacks: String,
}

#[derive(Serialize)]
struct Function {
    name: String,
    part: Category,
    samples: u64,
    with_callees: u64,
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    place: Place,
    samples: u64,
}

impl Summary {
    pub(super) fn new(counts: SampleCounts, clock: &'static str, files: Files) -> Result<Summary> {
        for (path, file) in &files.0 {
            file.set_len(0).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let Files([(graph_path, graph), (stacks_path, mut stacks)]) = files;
        let folded: String =
            counts.stacks.iter().map(|(stack, count)| format!("{stack} {count}\n")).collect();
        stacks
            .write_all(folded.as_bytes())
            .with_context(|| format!("cannot write {}", stacks_path.display()))?;
        let mut options = flamegraph::Options::default();
        options.title = "Green is compiled code, blue is inlined, and the rest is native".into();
        (options.colors, options.hash) = (flamegraph::Palette::Multi(MultiPalette::Java), true);
        options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
        let drawn = flamegraph::from_lines(&mut options, folded.lines(), BufWriter::new(graph));
        // With no samples, inferno returns an error but still draws a picture that says so.
        if counts.samples > 0 {
            drawn.with_context(|| format!("cannot write {}", graph_path.display()))?;
        }

        let functions =
            counts.functions.into_iter().map(|((part, name), (samples, with_callees))| Function {
                name,
                part,
                samples,
                with_callees,
            });
        let lines = counts.lines.into_iter().map(|(place, samples)| Line { place, samples });
        let (mut functions, mut lines): (Vec<_>, Vec<_>) = (functions.collect(), lines.collect());
        functions.sort_by_key(|it| Reverse(it.samples));
        lines.sort_by_key(|it| Reverse(it.samples));
        let split = CATEGORIES
            .map(|(part, _)| (part, counts.parts.get(&part).copied().unwrap_or(0)))
            .into();
        let [flame_graph, folded_stacks] =
            [graph_path, stacks_path].map(|it| it.display().to_string());
        Ok(Summary {
            clock,
            samples: counts.samples,
            lost: counts.lost,
            split,
            functions,
            lines,
            flame_graph,
            folded_stacks,
        })
    }

    fn share(&self, samples: u64) -> String {
        format!("{:.1}%", 100.0 * samples as f64 / self.samples as f64)
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.samples == 0 {
            return writeln!(f, "No samples: the program used hardly any CPU time.");
        }
        let split =
            CATEGORIES.map(|(part, name)| format!("{} {name}", self.share(self.split[&part])));
        writeln!(f, "{} samples of {}: {}", self.samples, self.clock, split.join(", "))?;
        if self.lost > 0 {
            writeln!(f, "{} more were lost; try a lower --frequency.", self.lost)?;
        }
        let mut table =
            Table::new(&[("SELF", Right), ("TOTAL", Right), ("PART", Left), ("FUNCTION", Left)]);
        for it in self.functions.iter().take(ROWS).filter(|it| it.samples > 0) {
            let part = CATEGORIES[it.part as usize].1;
            table.add(&[&self.share(it.samples), &self.share(it.with_callees), &part, &it.name]);
        }
        write!(f, "\n{}", table.clip_cells(WIDEST_CELL))?;
        if !self.lines.is_empty() {
            let mut table =
                Table::new(&[("TIME", Right), ("COMPILED LINE", Left), ("FUNCTION", Left)]);
            for Line { place: Place { function, file, line, .. }, samples } in
                self.lines.iter().take(ROWS)
            {
                table.add(&[&self.share(*samples), &format!("{file}:{line}"), function]);
            }
            write!(f, "\n{}", table.clip_cells(WIDEST_CELL))?;
        }
        let [graph, stacks] = [&self.flame_graph, &self.folded_stacks].map(jitd_proto::printable);
        writeln!(f, "\nThe flame graph is {graph}, and its stacks are in {stacks}.")
    }
}
