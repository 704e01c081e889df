//! What the interpreter has seen: a [`Function`](function::Function) for each warm guest function, with a
//! type and branch profile for each instruction, and the speculations that have failed there.
//!
//! A profile is only ever a hint. Compiled code guards all that it takes from one, so a stale or wrong profile
//! costs time and nothing else. Profiles do not keep guest objects alive: they name them by weak `handles`.

pub(crate) mod attachment;
pub(crate) mod counters;
pub(crate) mod failures;
pub(crate) mod footprint;
pub(crate) mod function;
pub(crate) mod handles;
pub(crate) mod penalty;
pub(crate) mod site;
