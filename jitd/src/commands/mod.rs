//! One module for each subcommand, with its `Arguments` and its `main`. The doc comments on
//! arguments are the text of `--help` and of the man pages.

pub mod bisect;
pub mod code;
pub mod compile;
pub mod deopts;
pub mod manual;
pub mod profile;
pub mod run;
pub mod serve;
pub mod set;
pub mod store;
pub mod top;
