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

use std::time::Duration;

/// Parses the value of `--seconds`.
fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.filter(|it| !it.is_zero()).ok_or("it takes a number over zero, and under 10^19")
}
