//! What the generator has to know of a language.

use crate::case::Case;
use crate::grammar::{Grammar, Name};
use crate::tree::Node;
use fastrand::Rng;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

pub trait Language: Sync {
    fn name(&self) -> &'static str;

    fn grammar(&self) -> &'static Grammar;

    /// The values of the `threshold` option that suit the programs' loops.
    fn thresholds(&self) -> &'static [u32];

    /// Drops topics that must not meet in one program, and makes the costly ones rarer.
    fn reconcile(&self, topics: &mut Vec<Name>, rng: &mut Rng);

    /// The generated text, without the runtime.
    fn lay_out(&self, tree: &Node) -> String;

    /// The file that holds the generated `text`.
    fn source(&self, text: &str, jitd: &str) -> String;

    /// Writes all that a run of the case needs.
    fn write(&self, case: &Case, folder: &Path) -> io::Result<()>;

    fn origin(&self, seed: u64) -> Origin;

    /// Adds the arguments and variables with which an executable runs what was written.
    fn prepare(&self, command: &mut Command, side: Side);
}

pub fn write_if_changed(path: &Path, contents: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    fs::write(path, contents)
}

/// Where the JIT's log places a program's generated text.
pub struct Origin {
    pub file: String,
    pub first_line: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Reference,
    Tested,
}
