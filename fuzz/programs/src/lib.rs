//! Runs random programs with and without the JIT, and shrinks those that differ.
//!
//! `grammar` reads the rules in `grammar/`, from which `generate` derives a `tree`. `compare` runs a
//! `case` both ways through `process`, under random `options`, and `shrink` makes a failure small.
//! `campaign` does so for many seeds. All that differs between `lua` and `python` is a `language`.

mod campaign;
mod case;
mod command_line;
mod compare;
mod events;
mod generate;
mod grammar;
mod language;
mod lua;
mod options;
mod process;
mod python;
mod shrink;
mod tree;
mod wrong_profile;

pub use campaign::{Campaign, Summary};
pub use case::Case;
pub use command_line::CampaignArguments;
pub use compare::Subjects;
pub use generate::Size;
pub use language::Language;
pub use lua::Lua;
pub use python::Python;
pub use wrong_profile::{OPTION as WRONG_PROFILE, distort};
