use anyhow::{Context, Result, ensure};
use clap::Parser;
use jitd_fuzz_programs::{CampaignArguments, Python};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// Runs random Python programs with and without the JIT, and shrinks those that differ.
#[derive(Parser)]
struct Arguments {
    /// A Python that has the jitd wheel installed
    #[arg(long, value_name = "PATH", default_value = "python3")]
    python: PathBuf,
    /// How many programs one process runs
    #[arg(long, value_name = "COUNT", default_value = "25")]
    batch: NonZero<u64>,
    /// Also look for leaked references, which takes a debug build of Python
    #[arg(long)]
    leaks: bool,
    #[command(flatten)]
    campaign: CampaignArguments,
}

fn can_run(python: &Path, code: &str) -> Result<bool> {
    // With -P, a folder named jitd in the current one does not pass for the wheel.
    let output = Command::new(python).args(["-P", "-c", code]).env("JITD", "off").output();
    Ok(output.with_context(|| format!("cannot start {}", python.display()))?.status.success())
}

fn main() -> Result<ExitCode> {
    let Arguments { mut python, batch, leaks, campaign } = Arguments::parse();
    let language = if leaks { &Python::Leaks } else { &Python::Output };
    campaign.run(language, batch.get(), || {
        // Programs run in another folder. Following links would leave a virtual environment.
        if python.components().count() > 1 {
            python = std::path::absolute(&python)?;
        }
        let name = python.display();
        ensure!(can_run(&python, "import jitd")?, "{name} cannot import jitd; install the wheel");
        ensure!(
            can_run(&python, "import greenlet")?,
            "{name} cannot import greenlet; install it with pip"
        );
        ensure!(
            !leaks || can_run(&python, "from sys import gettotalrefcount")?,
            "--leaks needs a debug build of Python, and {name} is not one"
        );
        Ok((python.clone(), python))
    })
}
