//! `jitd run`: runs a command under a private daemon, and then reports on it and its children.
//!
//! The daemon listens in a temporary folder, with no store and no HTTP, and runs on the main thread
//! until the command ends. The command keeps its streams, so the report goes to stderr.

mod child;
mod sampler;
mod summary;

use crate::config::{Config, Limits};
use crate::daemon::{self, listeners};
use crate::profile::{self, CodeFiles, Profiler};
use crate::report;
use crate::scratch::private_folder;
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
    let folder = private_folder()?;
    let path = folder.path().join("agent.sock");
    let (socket, socket_guard) = listeners::bind(&path)?;
    let signals = child::catch_signals()?;
    let profiler =
        arguments.profile.then(|| Profiler::of_children(&arguments.settings)).transpose()?;
    let code_maps = arguments.profile.then(|| folder.path());
    let child = match child::spawn(&arguments.command, &path, code_maps) {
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
    let sampler = profiler.map(|it| Sampler::start(it, CodeFiles::in_folder(folder.path().into())));
    let registry = daemon::run(private_config(), None, socket, None, async |_| _ = has_ended.await);
    let status = supervisor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    let profile = match sampler.map(Sampler::finish).transpose() {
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
