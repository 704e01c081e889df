//! The text form of a unit. `docs/ir.md` describes it.

mod lex;
mod origins;
mod parse;
mod print;
