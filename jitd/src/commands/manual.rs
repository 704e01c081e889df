//! `jitd manual` and `jitd completions`, which describe the command line to man and to shells.

use anyhow::{Context, Result};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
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

pub fn write_pages(mut command: clap::Command, Pages { folder }: Pages) -> Result<ExitCode> {
    command = command.disable_help_subcommand(true);
    command.build();
    std::fs::create_dir_all(&folder)
        .and_then(|()| write_page(&command, &folder))
        .with_context(|| format!("cannot write man pages to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}

fn write_page(command: &clap::Command, folder: &Path) -> io::Result<()> {
    let source = concat!("jitd ", env!("CARGO_PKG_VERSION"));
    clap_mangen::Man::new(command.clone()).source(source).generate_to(folder)?;
    let mut shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    shown.try_for_each(|subcommand| write_page(subcommand, folder))
}

pub fn print_completions(mut command: clap::Command, arguments: Completions) -> Result<ExitCode> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "jitd", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
