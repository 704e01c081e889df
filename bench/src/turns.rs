//! Has the VMs of one round run in short turns, so that a change in the machine's speed hits all of them alike.
//!
//! Each VM has its launcher, which keeps it stopped. The runner writes a byte to grant a turn. The launcher
//! answers with an empty line, or with its report once the VM has ended.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

/// Long enough that refilling the caches costs little, and short against the swings of a shared machine.
const TURN: Timespec = Timespec { tv_sec: 0, tv_nsec: 40_000_000 };

/// The runner's side. Returns the output of each launcher, in their order.
pub fn grant(launchers: Vec<Command>) -> Result<Vec<Output>> {
    let mut running = Vec::new();
    for mut launcher in launchers {
        launcher.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // It must outlive a Ctrl-C, to see the runner go and then kill its VM.
        launcher.process_group(0);
        let mut child = launcher.spawn().context("cannot start a launcher")?;
        let answers = BufReader::new(child.stdout.take().context("it has no stdout")?);
        running.push((child, answers, None));
    }
    while running.iter().any(|(.., report)| report.is_none()) {
        for (child, answers, report) in running.iter_mut().filter(|(.., report)| report.is_none()) {
            // A launcher that has failed says why on its stderr.
            _ = child.stdin.as_mut().context("it has no stdin")?.write_all(b"\n");
            let mut answer = Vec::new();
            answers.read_until(b'\n', &mut answer)?;
            if answer != b"\n" {
                answers.read_to_end(&mut answer)?;
                *report = Some(answer);
            }
        }
    }
    let output = |(child, _, report): (Child, _, Option<Vec<u8>>)| {
        Ok(Output { stdout: report.unwrap_or_default(), ..child.wait_with_output()? })
    };
    running.into_iter().map(output).collect()
}

/// The launcher's side. Returns the VM once it has ended, and how long its turns were together.
pub fn take(command: &mut Command) -> Result<(Child, Duration)> {
    let is_granted = || io::stdin().read_exact(&mut [0]).is_ok();
    if !is_granted() {
        bail!("the runner has gone");
    }
    let (mut start, mut total) = (Instant::now(), Duration::ZERO);
    // In a group of its own, its children stop with it.
    let child = command.process_group(0).spawn()?;
    let pid = Pid::from_child(&child);
    let exit = pidfd_open(pid, PidfdFlags::empty())?;
    loop {
        let has_ended = poll(&mut [PollFd::new(&exit, PollFlags::IN)], Some(&TURN))? > 0;
        if !has_ended {
            // To wait for the stop would hang on a VM that is in `vfork`, since its child stops first.
            kill_process_group(pid, Signal::STOP)?;
        }
        total += start.elapsed();
        if has_ended {
            return Ok((child, total));
        } else if writeln!(io::stdout()).is_err() || !is_granted() {
            kill_process_group(pid, Signal::KILL)?;
            bail!("the runner has gone");
        }
        start = Instant::now();
        kill_process_group(pid, Signal::CONT)?;
    }
}
