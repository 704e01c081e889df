//! `jitd manual` and `jitd completions`, which describe the command line to man and to shells.

use anyhow::{Context, Result};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Pages {
    /// Where to write them, such as ~/.local/share/man/man1
    folder: PathBuf,
}

#[derive(clap::Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn write_pages(command: clap::Command, Pages { folder }: Pages) -> Result<ExitCode> {
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(command, &folder))
        .with_context(|| format!("cannot write man pages to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_completions(mut command: clap::Command, arguments: Completions) -> Result<ExitCode> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "jitd", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
