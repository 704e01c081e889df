//! Finds the unit and the passes that make a command behave otherwise than under `JITD=off`.
//!
//! The search rests on one fact: under `sync`, a repeatable command numbers its units alike in two
//! runs for as long as it has compiled the same ones. So `only=..N` changes nothing before unit
//! N + 1, and a binary search over N is sound. Leaving out *earlier* units can renumber later ones.

mod behaviour;
mod child;
mod search;
mod subject;
mod unit_log;

pub use behaviour::Stream;
pub use search::{Blame, Finding, search};
pub use subject::{Selection, Subject};
