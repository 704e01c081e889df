//! Runs one process, within limits of time and memory.

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, prlimit};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// No daemon listens there, so no run attaches to one.
pub const NO_DAEMON: &str = "socket=no-daemon.sock";

const MAX_MEMORY: u64 = 2 << 30;
/// A process that waits for ever uses no CPU time. A busy machine may delay any by this factor.
const WALL_TIME_PER_CPU_TIME: u32 = 20;

pub struct Run {
    /// None if it ran out of time.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` in `folder`.
pub fn run(
    mut command: Command,
    folder: &Path,
    jitd: &str,
    is_paced: bool,
    cpu_time: Duration,
) -> Result<Run> {
    // A socket, unlike a pipe, can be read with a timeout.
    let (channel, far_end) = UnixStream::pair()?;
    let patience = cpu_time * WALL_TIME_PER_CPU_TIME;
    channel.set_read_timeout(Some(patience))?;
    let mut child = command
        .current_dir(folder)
        .env("JITD", format!("{jitd},{NO_DAEMON}"))
        .process_group(0)
        .stdin(OwnedFd::from(far_end.try_clone()?))
        .stdout(OwnedFd::from(far_end))
        .stderr(File::create(folder.join("stderr"))?)
        .spawn()
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    limit(&child, cpu_time);
    // It holds the far end open, and the output would never end.
    drop(command);

    let stdout = converse(&child, &channel, is_paced, Instant::now() + patience);
    if stdout.is_none() {
        // The program may have forked.
        kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    }
    let status = child.wait()?;
    let is_in_time = stdout.is_some() && status.signal() != Some(Signal::XCPU.as_raw());
    Ok(Run {
        status: is_in_time.then_some(status),
        stdout: stdout.unwrap_or_default(),
        stderr: String::from_utf8_lossy(&fs::read(folder.join("stderr"))?).into(),
    })
}

fn limit(child: &Child, cpu_time: Duration) {
    let limits =
        [(Resource::Cpu, cpu_time.as_secs()), (Resource::Data, MAX_MEMORY), (Resource::Core, 0)];
    for (resource, most) in limits {
        let limit = Rlimit { current: Some(most), maximum: Some(most.saturating_mul(2)) };
        // This fails if the child has ended already, or has a lower limit.
        _ = prlimit(Some(Pid::from_child(child)), resource, limit);
    }
}

/// Returns all that the program prints, unless it falls silent without ending.
fn converse(
    child: &Child,
    mut channel: &UnixStream,
    is_paced: bool,
    deadline: Instant,
) -> Option<String> {
    // A program starts by reading its input, so its own limits come after ours. A write fails if
    // it has died, which its status will tell.
    _ = if is_paced { channel.write_all(b"\n") } else { channel.shutdown(Shutdown::Write) };
    let mut printed = String::new();
    for line in BufReader::new(channel).split(b'\n') {
        match line {
            Ok(line) if line == b"resting" => {
                while is_compiling(child) {
                    (Instant::now() < deadline).then(|| sleep(Duration::from_micros(300)))?;
                }
                _ = channel.write_all(b"\n");
            }
            Ok(line) => printed.extend(line.into_iter().map(char::from).chain(['\n'])),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            Err(_) => break,
        }
    }
    Some(printed)
}

/// Whether any thread but the main one is running, or waiting for a CPU or the disk.
fn is_compiling(child: &Child) -> bool {
    let main = child.id().to_string();
    let threads = fs::read_dir(format!("/proc/{main}/task")).into_iter().flatten().flatten();
    threads
        .filter(|thread| thread.file_name() != *main)
        .filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok())
        .any(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D'])))
}
