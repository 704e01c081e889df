//! The parts of `jitd compile`'s listing. Compiling is a pure function of a unit's text, so a dump
//! shows exactly what the compiler did in the program.

mod annotations;
mod exits;
mod times;

pub use annotations::annotate;
pub use exits::describe_exits;
pub use times::time;

use anyhow::{Context, Result, ensure};
use jitd_proto::printable;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Room for the largest unit that the builder makes.
const MAX_FILE_BYTES: usize = 32 << 20;

/// Reads a unit's text from a file, or from stdin for `-`.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let mut fill =
        |source: &mut dyn Read| source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    match path.to_str() {
        Some("-") => fill(&mut io::stdin()),
        _ => File::open(path).and_then(|mut file| fill(&mut file)),
    }
    .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() <= MAX_FILE_BYTES,
        "{}: a unit's file has at most {} MiB",
        path.display(),
        MAX_FILE_BYTES >> 20
    );
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

/// Text in titled sections. A unit's names come from its guest, so each line is made printable.
#[derive(Default)]
pub struct Listing(String);

impl Listing {
    pub fn section(&mut self, title: &str, body: impl Display) {
        let gap = if self.0.is_empty() { "" } else { "\n" };
        self.0 += &format!("{gap}; ==== {title} ====\n");
        self.0.extend(body.to_string().lines().map(|line| printable(line) + "\n"));
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}
