//! `jitd run`: a command under a private daemon. The command's streams, signals and exit status
//! pass through, and the report goes to stderr.

use crate::advice;
use crate::config::{Config, Limits};
use crate::daemon::{self, listeners};
use crate::profile::{self, CodeFiles, Profiler, Summary};
use crate::report::{self, Process};
use crate::scratch::private_folder;
use anyhow::{Context, Result};
use jitd_proto::message::List;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::num::NonZeroUsize;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

const PASSED_ON: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
const MAX_PROCESSES: usize = 100_000;
const MAX_NAMES: NonZeroUsize = NonZeroUsize::new(1_000_000).unwrap();
/// Rows of each table in the text report.
const ROWS: usize = 10;
const ADVICE_ROWS: usize = 5;
/// As in a shell.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

const NO_PROCESS: &str = "\
jitd: no process attached. The command must run a VM with the agent, and keep JITD in its environment.
  For Python, install the jitd wheel, then run `python -m jitd x.py` or set JITD_PYTHON=1.
  For Lua, run `jitd-lua x.lua`, or give a program that embeds Lua the liblua of jitd.
";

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

/// A signal that we were started to ignore, as under `nohup`, stays ignored in the command.
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, sigaction only fills in the plain structure.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Returns only if the signal is blocked.
#[allow(unsafe_code)]
fn die_of(signal: i32) {
    // SAFETY: the default action runs none of our code.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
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
    let (socket, claim) = listeners::bind(&path)?;
    let signals = SignalsInfo::<WithOrigin>::new(
        PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]),
    )?;
    let profiler =
        arguments.profile.then(|| Profiler::of_children(&arguments.settings)).transpose()?;
    let code_maps = arguments.profile.then(|| folder.path());
    let child = match spawn(&arguments.command, &path, code_maps) {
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
    let supervisor = std::thread::spawn(move || (supervise(child, signals), drop(ended)).0);
    let (sampling, is_sampling) = mpsc::channel::<()>();
    let code_files = CodeFiles::in_folder(folder.path().into());
    let sampler =
        profiler.map(|it| std::thread::spawn(move || sample(it, code_files, &is_sampling)));
    let mut config = Config::default();
    config.limits = Limits {
        exited_processes: MAX_PROCESSES,
        names: MAX_NAMES,
        messages_per_second: NonZeroUsize::MAX,
        ..config.limits
    };
    let registry = daemon::run(config, None, socket, None, async |_| _ = has_ended.await);
    let status = supervisor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    drop(sampling);
    let profile =
        sampler.map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    let complain = |error: &_| _ = writeln!(io::stderr(), "jitd: {error:#}");
    let profile = profile.and_then(|profile| profile.inspect_err(complain).ok());
    drop((claim, folder));

    let everything = List { pid: None, with_exited: true, functions: u32::MAX, sites: u32::MAX };
    let text = registry.map_err(Into::into).and_then(|mut registry| {
        render(report::processes(registry.list(everything)), profile, status, arguments.json)
    });
    // The command's status matters more than our report.
    if let Err(error) = text.and_then(|text| Ok(output.write_all(text.as_bytes())?)) {
        let _ = writeln!(io::stderr(), "jitd: cannot report: {error:#}");
    }
    if let Some(signal) = status.signal() {
        // The core that matters is the command's.
        crate::rlimits::disable_core_dumps()?;
        die_of(signal);
    }
    Ok((status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8).into())
}

/// Takes a last round once the other end of `is_sampling` is dropped.
fn sample(
    mut profiler: Profiler,
    mut code: CodeFiles,
    is_sampling: &Receiver<()>,
) -> Result<Summary> {
    loop {
        let is_last =
            is_sampling.recv_timeout(profile::POLL_INTERVAL) != Err(RecvTimeoutError::Timeout);
        profiler.poll(|pid| code.read_new(pid));
        if is_last {
            return profiler.finish();
        }
    }
}

fn spawn(command: &[OsString], socket: &Path, code_maps: Option<&Path>) -> io::Result<Child> {
    // Of two sockets in the options, the last counts.
    let mut options = std::env::var_os("JITD").unwrap_or_default();
    options.push(if options.is_empty() { "socket=" } else { ",socket=" });
    options.push(socket);
    if let Some(folder) = code_maps {
        options.push(",code-maps=");
        options.push(folder);
    }
    Command::new(&command[0]).args(&command[1..]).env("JITD", options).spawn()
}

/// Waits for the child. It is only reaped here, so no signal can go to a later owner of its PID.
fn supervise(mut child: Child, mut signals: SignalsInfo<WithOrigin>) -> io::Result<ExitStatus> {
    for origin in signals.forever() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // The terminal sends these to the whole foreground group, so the child has its own.
        let is_from_keyboard =
            origin.cause == Cause::Kernel && matches!(origin.signal, SIGINT | SIGQUIT);
        if let Some(signal) = Signal::from_named_raw(origin.signal)
            .filter(|&signal| signal != Signal::CHILD && !is_from_keyboard)
        {
            // A setuid child refuses our signals, and is still to be waited for.
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }
    child.wait()
}

fn render(
    mut processes: Vec<Process>,
    profile: Option<Summary>,
    status: ExitStatus,
    as_json: bool,
) -> Result<String> {
    processes.sort_by_key(|process| std::cmp::Reverse((process.deopts, process.compiles)));
    let sites = report::rank_sites(&processes, if as_json { usize::MAX } else { ROWS });
    let advice = advice::rank(&processes, if as_json { usize::MAX } else { ADVICE_ROWS });
    if as_json {
        let (exit_code, signal) = (status.code(), status.signal());
        return report::json(
            &serde_json::json!({ "exit_code": exit_code, "signal": signal, "advice": advice, "profile": profile, "processes": processes, "sites": sites }),
        );
    }
    let profile = profile.map(|profile| format!("{profile}\n")).unwrap_or_default();
    let Some(busiest) = processes.first() else {
        return Ok(profile + NO_PROCESS);
    };
    let mut text = format!(
        "\n{}{}{profile}{}",
        report::obstacles(&processes),
        advice::show(&advice),
        report::process_table(&processes[..processes.len().min(ROWS)], None)
    );
    if processes.len() > ROWS {
        text += &format!("and {} more processes\n", processes.len() - ROWS);
    }
    if let [_, ..] = busiest.functions[..] {
        let shown = &busiest.functions[..busiest.functions.len().min(ROWS)];
        text +=
            &format!("\nFunctions of process {}:\n{}", busiest.pid, report::function_table(shown));
    }
    if !sites.is_empty() {
        text += &format!("\nWhere compiled code left:\n{}", report::site_table(&sites));
    }
    Ok(text)
}
