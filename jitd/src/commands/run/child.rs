//! Runs the command so that its caller can hardly tell that `jitd run` is in between: signals are
//! forwarded to it, and `jitd run` ends in the same way as it did.

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};

const FORWARDED: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// Starts catching the signals for [`supervise`]. Call it before the command starts, so that none is missed.
/// One that is ignored, as under `nohup`, is left alone, so that the command ignores it too.
pub fn catch_signals() -> io::Result<SignalsInfo<WithOrigin>> {
    SignalsInfo::new(FORWARDED.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]))
}

/// The command, with options added to its `JITD`. Of two values for an option the last wins, so these override the user's.
pub fn command(words: &[OsString], options: &OsStr) -> Command {
    let mut all = std::env::var_os("JITD").unwrap_or_default();
    all.push(if all.is_empty() { "" } else { "," });
    all.push(options);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("JITD", all);
    command
}

/// Forwards signals to the child until it exits. Only this function reaps it, so no signal can
/// reach another process that has reused its PID.
pub fn supervise(mut child: Child, mut signals: SignalsInfo<WithOrigin>) -> io::Result<ExitStatus> {
    for origin in signals.forever() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // The terminal sends these to the whole foreground group, so the child already has them.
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

/// Returns the command's exit code, or kills this process with the signal that killed the command.
pub fn exit_like(status: ExitStatus) -> Result<ExitCode> {
    if let Some(signal) = status.signal() {
        // Our own core file could overwrite the command's.
        crate::rlimits::disable_core_dumps()?;
        die_of(signal);
    }
    Ok((status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8).into())
}

#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, sigaction only fills in the plain structure.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Raises the signal with its default action. It returns only if the signal is blocked.
#[allow(unsafe_code)]
fn die_of(signal: i32) {
    // SAFETY: the default action runs none of our code.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
