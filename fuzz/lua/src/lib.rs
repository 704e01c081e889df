//! Runs random Lua programs with and without the JIT, and shrinks those that differ.
//!
//! `grammar` reads the rules in `grammar/`, from which `generate` derives a `tree`. `compare` runs a
//! program both ways through `process`, under random `options`, and `shrink` makes a failure small.
//! `campaign` does so for many seeds.

mod campaign;
mod compare;
mod events;
mod generate;
mod grammar;
mod options;
mod process;
mod shrink;
mod tree;

pub use campaign::{Campaign, Summary};
pub use compare::{Case, Subjects};
pub use generate::Size;
