//! Measures one process, from a fresh copy of this program.
//!
//! On Linux `ru_maxrss` survives `exec`, so a child's figure starts at the size of the address
//! space that it left. The runner grows with the output that it compares, and would pass that on
//! to every VM. The launcher holds nothing, so what it passes on is less than any VM needs to start.

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{io, mem};

use anyhow::{Context, Result};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use serde::{Deserialize, Serialize};

use crate::cli::LaunchArgs;
use crate::turns;

/// What the launcher tells the runner.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub wait_status: i32,
    pub seconds: f64,
    /// Of all threads, and of the children that the process has waited for.
    pub cpu_seconds: f64,
    pub peak_kib: u64,
}

impl Usage {
    pub fn status(&self) -> ExitStatus {
        ExitStatus::from_raw(self.wait_status)
    }
}

pub fn launch(args: &LaunchArgs) -> Result<Usage> {
    let mut command = Command::new(&args.program);
    // Files, because a full pipe would make the VM wait for its reader on the clock.
    command.stdout(File::create(&args.stdout)?).stderr(File::create(&args.stderr)?);
    command.stdin(Stdio::null()).args(&args.args);
    // A hook makes std use `fork`, which passes on only the pages that we have written. Its usual
    // `posix_spawn` shares our address space, so our code and libraries would count too.
    // SAFETY: the hook does nothing, so it is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(())) };

    let (start, cannot_start) = (Instant::now(), || format!("cannot start {:?}", args.program));
    let (child, time_in_turns) = if args.turns {
        turns::take(&mut command)
            .map(|(child, time)| (child, Some(time)))
            .with_context(cannot_start)?
    } else {
        (command.spawn().with_context(cannot_start)?, None)
    };
    let (wait_status, rusage) = wait4(child).context("wait4 failed")?;
    let seconds = time_in_turns.unwrap_or_else(|| start.elapsed()).as_secs_f64();
    let cpu_seconds = to_seconds(rusage.ru_utime) + to_seconds(rusage.ru_stime);
    Ok(Usage { wait_status, seconds, cpu_seconds, peak_kib: rusage.ru_maxrss.try_into()? })
}

/// Confines this process, and so all that it starts, to the core that it is running on.
pub fn pin_to_one_core() -> Result<()> {
    let mut cores = CpuSet::new();
    cores.set(sched_getcpu());
    sched_setaffinity(None, &cores).context("cannot pin the runs to one core")
}

fn to_seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 / 1e6
}

fn wait4(child: Child) -> io::Result<(i32, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live locals of the types that `wait4` writes.
    while unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut rusage) } == -1 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((status, rusage))
}
