//! Runs a command once, to its end or to a time limit, and leaves none of its processes behind.

use super::behaviour::{Behaviour, Ending, Output};
use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How often to check whether a silent command has exited.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };

/// The leader of a process group. It is reaped only after the group is killed, so that no other
/// group can have taken its ID by then.
struct Group(Child);

impl Group {
    fn has_exited(&self) -> io::Result<bool> {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(retry_on_intr(|| waitid(WaitId::Pid(Pid::from_child(&self.0)), peek))?.is_some())
    }

    fn end(mut self) -> io::Result<std::process::ExitStatus> {
        // The leader may have left its group, which may then be empty.
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        self.0.kill()?;
        self.0.wait()
    }
}

pub fn run(mut command: Command, limit: Duration, interrupted: &AtomicBool) -> Result<Behaviour> {
    let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
    let spawned = command.stdout(stdout_end).stderr(stderr_end).process_group(0).spawn();
    let group = Group(spawned.with_context(|| format!("cannot run {:?}", command.get_program()))?);
    // `command` holds the pipes' write ends, which would keep them from ever reaching their end.
    drop(command);

    let (started, mut outputs) = (Instant::now(), [Output::default(), Output::default()]);
    let mut pipes = vec![(stdout, 0), (stderr, 1)];
    let mut ends_in_time = || -> Result<bool> {
        while started.elapsed() < limit {
            ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
            let had_exited = group.has_exited()?;
            if !read_some(&mut pipes, &mut outputs)? && had_exited {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let (in_time, status) = (ends_in_time(), group.end()?);
    let ending = if in_time? { Ending::Exited(status) } else { Ending::KilledAfter(limit) };
    let [stdout, stderr] = outputs;
    Ok(Behaviour { ending, stdout, stderr })
}

/// Reads from one pipe that is ready into the output with its index, and drops a pipe that has
/// ended. Returns false if none was ready.
fn read_some(pipes: &mut Vec<(PipeReader, usize)>, outputs: &mut [Output]) -> io::Result<bool> {
    let mut files: Vec<_> =
        pipes.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN)).collect();
    match poll(&mut files, Some(&POLL_INTERVAL)) {
        Err(Errno::INTR) => return Ok(true),
        other => other?,
    };
    let Some(ready) = files.iter().position(|file| !file.revents().is_empty()) else {
        return Ok(false);
    };
    let ((mut pipe, index), mut buffer) = (pipes.remove(ready), [0; 1 << 16]);
    let length = pipe.read(&mut buffer)?;
    if length > 0 {
        outputs[index].append(&buffer[..length]);
        pipes.push((pipe, index));
    }
    Ok(true)
}
