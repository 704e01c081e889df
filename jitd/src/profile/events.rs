//! Opens perf events. The `jitd` command does this itself, so the daemon needs no privilege, and
//! the profiled program makes no system call that its seccomp filter could forbid.

use super::ring::Ring;
use anyhow::{Context, Result, anyhow, ensure};
use perf_event::events::{Event, Hardware, Software};
use perf_event::{Builder, Clock, Counter};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, Stdio};

/// `PERF_SAMPLE_TID`, `PERF_SAMPLE_TIME` and `PERF_SAMPLE_CALLCHAIN`, as `ring` reads them.
const SAMPLE_FIELDS: u64 = 1 << 1 | 1 << 2 | 1 << 5;
const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
/// The hidden subcommand that calls [`probe`].
pub const PROBE: &str = "probe-perf-events";

pub enum Target<'a> {
    /// The programs that this thread starts from now on.
    Children,
    /// These threads, and those that they start.
    Threads(&'a [u32]),
}

pub struct Events {
    pub clock: &'static str,
    /// One for each CPU.
    pub rings: Vec<Ring>,
    _counters: Vec<Counter>,
}

fn open_one(event: &Event, thread: Option<u32>, cpu: usize, frequency: u64) -> io::Result<Counter> {
    let mut builder =
        Builder::new().kind(event.clone()).observe_pid(thread.unwrap_or(0) as i32).one_cpu(cpu);
    builder.sample_frequency(frequency).clockid(Clock::MONOTONIC).exclude_callchain_kernel(true);
    builder.inherit(true).enabled(thread.is_some()).enable_on_exec(thread.is_none());
    builder.mmap(true).comm(true).task(true).sample_id_all(true);
    builder.attrs_mut().sample_type = SAMPLE_FIELDS;
    builder.build()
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
        (ErrorKind::InvalidInput, _) => "is --frequency over kernel.perf_event_max_sample_rate?".into(),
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
    pub fn open(target: Target, frequency: u64) -> Result<Events> {
        check_seccomp_filter()?;
        let (cpus, cycles) = (online_cpus()?, Event::from(Hardware::CPU_CYCLES));
        // On a hybrid CPU only one kind of core may count cycles, so use them only if all cores do.
        let (event, clock) =
            match cpus.iter().all(|&cpu| open_one(&cycles, None, cpu, frequency).is_ok()) {
                true => (cycles, "cycles"),
                false => (Software::CPU_CLOCK.into(), "cpu-clock"),
            };
        let threads = match target {
            Target::Children => vec![None],
            Target::Threads(threads) => threads.iter().copied().map(Some).collect(),
        };
        let (mut rings, mut counters) = (Vec::new(), Vec::new());
        for cpu in cpus {
            let mut ring: Option<Ring> = None;
            for &thread in &threads {
                let counter = match open_one(&event, thread, cpu, frequency) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                    other => other.map_err(explain)?,
                };
                let problem = "cannot map a buffer for samples; see kernel.perf_event_mlock_kb";
                match &ring {
                    Some(ring) => counters.push(ring.share_with(counter).context(problem)?),
                    None => ring = Some(Ring::new(counter).context(problem)?),
                }
            }
            rings.extend(ring);
        }
        Ok(Events { clock, rings, _counters: counters })
    }
}
