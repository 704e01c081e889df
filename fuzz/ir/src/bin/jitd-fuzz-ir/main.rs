//! Runs many seeds, or one file.

mod campaign;
mod report;
mod worker;

use anyhow::{Context, Result};
use clap::Parser;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

/// Compares jitd's machine code with an interpreter of its IR, on random units.
#[derive(Parser)]
struct Options {
    /// How many units to try
    #[arg(long, default_value_t = 10_000)]
    count: u64,
    /// The seed of the first unit; each further one takes the next number
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many worker processes run at once
    #[arg(long, default_value = "1")]
    jobs: NonZeroUsize,
    /// Damage each unit's text first, to test the parser and the verifier
    #[arg(long)]
    mutate: bool,
    /// Print the case of the seed, and stop
    #[arg(long)]
    print: bool,
    /// Check one file test, or a failure that was printed; `-` is standard input
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    #[arg(long, hide = true)]
    worker: bool,
}

impl Options {
    fn seeds(&self) -> Range<u64> {
        self.seed..self.seed.saturating_add(self.count)
    }

    fn text_of(&self, seed: u64) -> String {
        match self.mutate {
            true => jitd_fuzz_ir::mutant(seed),
            false => jitd_fuzz_ir::generate(seed).to_string(),
        }
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if let Some(path) = &options.replay {
        let text = match path.to_str() {
            Some("-") => std::io::read_to_string(std::io::stdin()),
            _ => std::fs::read_to_string(path),
        };
        return Ok(worker::replay(
            &text.with_context(|| format!("cannot read {}", path.display()))?,
        ));
    }
    if options.print {
        print!("{}", options.text_of(options.seed));
        return Ok(ExitCode::SUCCESS);
    }
    if options.worker { worker::run(&options) } else { campaign::run(&options) }
}
