//! `jitd run`: runs a command under a private daemon, and then reports on it and its children.
//!
//! The daemon listens in a temporary folder, with no store and no HTTP, and runs on the main thread
//! until the command ends. The command keeps its streams, so the report goes to stderr.

mod child;
mod compare;
mod sampler;
mod summary;

use crate::client::Client;
use crate::config::{Config, Limits};
use crate::daemon::{self, listeners};
use crate::profile::{self, CodeFiles, Files, Summary};
use crate::scratch::private_folder;
use crate::{output, report};
use anyhow::{Context, Result};
use jitd_proto::message::List;
use sampler::Sampler;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

const MAX_PROCESSES: usize = 100_000;
const MAX_NAMES: NonZeroUsize = NonZeroUsize::new(1_000_000).unwrap();
/// The exit codes that a shell gives when it cannot run a command.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
#[command(mut_arg("files", |it| it.requires("profile")))]
#[command(mut_arg("frequency", |it| it.requires("profile")))]
pub struct Arguments {
    /// Report in JSON
    #[arg(long)]
    json: bool,
    /// Write the report to a file instead of stderr
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Sample the command, and show its time by function and line
    #[arg(long)]
    profile: bool,
    /// Run the command several times with and without the JIT, with no input or output, and compare the costs
    #[arg(long, conflicts_with = "profile")]
    compare: bool,
    /// How many runs of each kind --compare makes
    #[arg(long, requires = "compare", default_value_t = 6, value_parser = clap::value_parser!(u32).range(2..=1000))]
    runs: u32,
    #[command(flatten, next_help_heading = "With --profile")]
    settings: profile::Settings,
    #[arg(required = true, help_heading = None, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// The private daemon serves only this command, and its report should leave nothing out.
fn private_config() -> Config {
    let mut config = Config::default();
    config.limits = Limits {
        exited_processes: MAX_PROCESSES,
        names: MAX_NAMES,
        messages_per_second: NonZeroUsize::MAX,
        ..config.limits
    };
    config
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let mut output: Box<dyn Write> = match &arguments.output {
        Some(path) => Box::new(
            std::fs::File::create(path)
                .with_context(|| format!("cannot write {}", path.display()))?,
        ),
        None => Box::new(io::stderr()),
    };
    if arguments.compare {
        let comparison = compare::compare(&arguments.command, arguments.runs)?;
        let text = if arguments.json { output::json(&comparison)? } else { comparison.to_string() };
        output.write_all(text.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let folder = private_folder()?;
    let path = folder.path().join("agent.sock");
    let (socket, socket_guard) = listeners::bind(&path)?;
    let signals = child::catch_signals()?;
    let files = arguments.profile.then(|| Files::create(&arguments.settings.files)).transpose()?;
    let (mut options, frequency) = (OsString::from("socket="), arguments.settings.frequency);
    options.push(&path);
    if arguments.profile {
        options.push(format!(",sample={frequency},code-maps="));
        options.push(folder.path());
    }
    let child = match child::command(&arguments.command, &options).spawn() {
        Ok(child) => child,
        Err(error) => {
            eprintln!("jitd: cannot run {:?}: {error}", arguments.command[0]);
            return Ok(if error.kind() == ErrorKind::NotFound {
                NOT_FOUND
            } else {
                NOT_EXECUTABLE
            }
            .into());
        }
    };

    let (ended, has_ended) = tokio::sync::oneshot::channel::<()>();
    let supervisor = std::thread::spawn(move || {
        let status = child::supervise(child, signals);
        drop(ended);
        status
    });
    let sampler = arguments.profile.then(|| {
        Sampler::start(
            frequency,
            CodeFiles::in_folder(folder.path().into()),
            Client::at(path.clone()),
        )
    });
    let registry = daemon::run(private_config(), None, socket, None, async |_| _ = has_ended.await);
    let status = supervisor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    let profile = match sampler
        .zip(files)
        .map(|(sampler, files)| Summary::new(sampler.finish(), files))
        .transpose()
    {
        Ok(profile) => profile,
        Err(error) => {
            let _ = writeln!(io::stderr(), "jitd: {error:#}");
            None
        }
    };
    // Clean up now, because `exit_like` may not return.
    drop((socket_guard, folder));

    let everything = List { pid: None, with_exited: true, functions: u32::MAX, sites: u32::MAX };
    let text = registry.map_err(Into::into).and_then(|mut registry| {
        summary::render(
            report::processes(registry.list(everything)),
            profile,
            status,
            arguments.json,
        )
    });
    // A failure to report must not hide the command's exit status.
    if let Err(error) = text.and_then(|text| Ok(output.write_all(text.as_bytes())?)) {
        let _ = writeln!(io::stderr(), "jitd: cannot report: {error:#}");
    }
    child::exit_like(status)
}
