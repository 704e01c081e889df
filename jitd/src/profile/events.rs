//! Opens perf events. The `jitd` command does this itself, so the daemon needs no privilege, and
//! the profiled program's seccomp filter need not allow them.

use super::ring::{Ring, SAMPLE_FIELDS, STACK_BYTES};
use crate::x86_64::PERF_INSTRUCTION_POINTER;
use anyhow::{Context, Result, anyhow, ensure};
use jitd_proto::code::PROMPT;
use perf_event::events::Software;
use perf_event::{Builder, Clock, Counter};
use std::ffi::c_int;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
/// The hidden subcommand that calls [`probe`].
pub const PROBE: &str = "probe-perf-events";

pub struct Events {
    /// One for each CPU.
    pub rings: Vec<Ring>,
    /// The events that write to the ring of another.
    others: Vec<Counter>,
}

/// The event also follows the threads that this one starts.
fn open_one(thread: u32, cpu: usize, period: Duration, has_kernel: bool) -> io::Result<Counter> {
    let mut builder =
        Builder::new().kind(Software::CPU_CLOCK).observe_pid(thread as i32).one_cpu(cpu);
    builder
        .sample_period(period.as_nanos() as u64)
        .clockid(Clock::MONOTONIC)
        .exclude_kernel(!has_kernel);
    builder.sample_regs_user(1 << PERF_INSTRUCTION_POINTER).sample_stack_user(STACK_BYTES as u32);
    builder.inherit(true).enabled(true).mmap(true).comm(true).sample_id_all(true);
    builder.attrs_mut().sample_type = SAMPLE_FIELDS;
    builder.build()
}

/// Has each sample of the event send [`PROMPT`] to one thread.
#[allow(unsafe_code)]
fn prompt(event: &Counter, thread: u32) -> io::Result<()> {
    const F_SETSIG: c_int = 10;
    const F_SETOWN_EX: c_int = 15;
    const F_OWNER_TID: c_int = 0;
    let (file, owner) = (event.as_raw_fd(), [F_OWNER_TID, thread as c_int]);
    // SAFETY: the descriptor is open, and `owner` has the layout of `struct f_owner_ex`.
    let has_failed = unsafe {
        libc::fcntl(file, F_SETSIG, PROMPT) < 0
            || libc::fcntl(file, F_SETOWN_EX, &raw const owner) < 0
            || libc::fcntl(file, libc::F_SETFL, libc::O_ASYNC) < 0
    };
    if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Calls `perf_event_open` once, to see whether this process survives that.
pub fn probe() -> ExitCode {
    Builder::new()
        .kind(Software::CPU_CLOCK)
        .build()
        .map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS)
}

fn has_seccomp_filter() -> bool {
    fs::read_to_string("/proc/self/status").is_ok_and(|status| status.contains("\nSeccomp:\t2"))
}

/// A seccomp filter may kill the caller of `perf_event_open`, so a child process tries the call
/// first.
fn check_seccomp_filter() -> Result<()> {
    if has_seccomp_filter() {
        let status = Command::new("/proc/self/exe").arg(PROBE).stdin(Stdio::null()).status()?;
        ensure!(
            status.signal().is_none(),
            "a seccomp filter on jitd itself forbids perf_event_open; run it outside that sandbox, or \
             allow the call (SystemCallFilter=perf_event_open in a systemd unit)"
        );
    }
    Ok(())
}

/// Adds the likely cause and remedy to an error from `perf_event_open`.
fn explain(error: io::Error) -> anyhow::Error {
    let level = fs::read_to_string(PARANOID).ok().and_then(|text| text.trim().parse::<i32>().ok());
    let way_out = match (error.kind(), level) {
        (_, None) => "this kernel has no perf events (CONFIG_PERF_EVENTS)".into(),
        (_, _) if error.raw_os_error() == Some(libc::EPERM) && has_seccomp_filter() => {
            "a seccomp filter on jitd itself forbids perf_event_open. In a container, add the \
             capability PERFMON, or profile from the host".into()
        }
        (ErrorKind::PermissionDenied, Some(level @ 3..)) => format!(
            "kernel.perf_event_paranoid is {level}. Run `sysctl kernel.perf_event_paranoid=2`, or profile as root"
        ),
        (ErrorKind::PermissionDenied, _) => {
            "the process is another user's, or is not dumpable since it changed its user. Profile as root".into()
        }
        _ => "the kernel refused".into(),
    };
    anyhow!("cannot open a perf event ({error}): {way_out}")
}

/// Parses the list of online CPUs, which looks like `0-3,6`.
fn online_cpus() -> Result<Vec<usize>> {
    const ONLINE: &str = "/sys/devices/system/cpu/online";
    let list = fs::read_to_string(ONLINE).with_context(|| format!("cannot read {ONLINE}"))?;
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>()?..=last.parse()?);
    }
    Ok(cpus)
}

impl Events {
    pub fn open(threads: &[u32], period: Duration) -> Result<Events> {
        check_seccomp_filter()?;
        let cpus = online_cpus()?;
        // Most users may sample only user space.
        let has_kernel = cpus.first().is_some_and(|&cpu| open_one(0, cpu, period, true).is_ok());
        let (mut rings, mut others) = (Vec::new(), Vec::new());
        for cpu in cpus {
            let mut ring: Option<Ring> = None;
            for &thread in threads {
                let counter = match open_one(thread, cpu, period, has_kernel) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                    other => other.map_err(explain)?,
                };
                let problem = "cannot map a buffer for samples; see kernel.perf_event_mlock_kb";
                match &ring {
                    Some(ring) => others.push(ring.share_with(counter).context(problem)?),
                    None => ring = Some(Ring::new(counter, period).context(problem)?),
                }
            }
            rings.extend(ring);
        }
        Ok(Events { rings, others })
    }

    /// Has each sample prompt this thread of the agent. If that ends, the kernel sends the signal to no other.
    pub fn prompt(&self, thread: u32) -> io::Result<()> {
        self.rings
            .iter()
            .map(|ring| &ring.counter)
            .chain(&self.others)
            .try_for_each(|event| prompt(event, thread))
    }
}
