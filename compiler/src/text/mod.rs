//! The text form of a unit, for dumps, replays and tests. `docs/ir.md` describes it.
//!
//! Invariants:
//! - A unit that is printed and parsed again compiles to the same bytes.
//! - No text makes the parser panic. An error has a line and a column.

mod lex;
mod origins;
mod parse;
mod print;
