//! Finds the unit and the passes that make a command behave differently than under `JITD=off`.
//!
//! The search relies on one fact: under `sync`, two runs of a repeatable command give their units
//! the same numbers for as long as they have compiled the same ones. So `only=..N` changes nothing
//! before unit N + 1, and a binary search over N is sound. Leaving out *earlier* units can renumber
//! later ones, so a unit is then found again by its name.

mod behaviour;
mod child;
mod launcher;
mod search;
mod selection;
mod subject;
mod unit_log;

pub use behaviour::Stream;
pub use search::{Blame, Finding, search};
pub use selection::Selection;
pub use subject::Subject;
