//! One module for each subcommand.

pub mod bisect;
pub mod compile;
pub mod deopts;
pub mod run;
pub mod serve;
pub mod set;
pub mod top;
