//! `jitd run --compare`: runs a command with and without the JIT, and says what that gains.
//!
//! A machine's speed drifts. So the runs come in pairs, which swap their order each time, and each pair gives one ratio.

use super::child;
use crate::report::size;
use crate::scratch::private_folder;
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};

const CONFIDENCE: f64 = 0.95;

#[derive(Serialize)]
pub struct Comparison {
    pairs: u32,
    cpu_seconds: Measure,
    peak_memory_bytes: Measure,
}

/// Geometric means over the pairs.
#[derive(Serialize)]
struct Measure {
    off: f64,
    on: f64,
    /// `on` over `off`, and the interval that has its true value with [`CONFIDENCE`].
    ratio: f64,
    interval: [f64; 2],
}

impl Measure {
    /// Each pair is without the JIT and with it. There are at least two.
    fn of(pairs: &[[f64; 2]]) -> Result<Measure> {
        let [off, on] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).geometric_mean());
        let deviation = pairs.iter().map(|[off, on]| (on / off).ln()).std_dev();
        let (count, ratio) = (pairs.len() as f64, on / off);
        let quantile = StudentsT::new(0.0, 1.0, count - 1.0)?.inverse_cdf(0.5 + CONFIDENCE / 2.0);
        let error = (quantile * deviation / count.sqrt()).exp();
        Ok(Measure { off, on, ratio, interval: [ratio / error, ratio * error] })
    }

    fn verdict(&self) -> String {
        let ([low, high], change) =
            (self.interval.map(|it| 100.0 * (it - 1.0)), 100.0 * (self.ratio - 1.0));
        let doubt = if low < 0.0 && high > 0.0 { ", so no clear difference" } else { "" };
        format!("{change:+.1}% ({low:+.1}% to {high:+.1}%){doubt}")
    }
}

/// Runs the command once, and returns the CPU seconds and the peak memory of it and of the children that it waited for.
#[allow(unsafe_code)]
fn measure(command: &[OsString], options: &OsStr) -> Result<[f64; 2]> {
    // These runs must not show in a daemon's metrics, where they would pass for a canary.
    let mut run =
        child::command(command, &OsString::from_iter([options, ",socket=/dev/null".as_ref()]));
    run.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the hook does nothing. It has the child made by `fork`, since after a `vfork` our memory would count as its.
    unsafe { run.pre_exec(|| Ok(())) };
    let pid = run.spawn().with_context(|| format!("cannot run {:?}", command[0]))?.id();
    // SAFETY: the call only fills in the two plain values, and nothing else waits for the child.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        ensure!(
            libc::wait4(pid as libc::pid_t, &mut status, 0, &mut usage) > 0,
            std::io::Error::last_os_error()
        );
        (ExitStatus::from_raw(status), usage)
    };
    let side = if options == "off" { "off" } else { "on" };
    ensure!(
        status.success(),
        "the command fails with the JIT {side} ({status}); run it alone to see why"
    );
    let seconds =
        [usage.ru_utime, usage.ru_stime].map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6);
    Ok([(seconds[0] + seconds[1]).max(1e-6), (usage.ru_maxrss as f64 * 1024.0).max(1.0)])
}

/// One run that is not measured fills the caches, and shows that the command has a JIT to switch.
fn try_out(command: &[OsString]) -> Result<()> {
    let options = std::env::var("JITD").unwrap_or_default();
    let is_off = options.split(',').any(|it| it.trim().eq_ignore_ascii_case("off"));
    ensure!(!is_off, "JITD has `off`, so there would be nothing to compare; take that out");
    let (folder, mut stats) = (private_folder()?, OsString::from("stats="));
    stats.push(folder.path().join("%p"));
    measure(command, &stats)?;
    ensure!(folder.path().read_dir()?.next().is_some(), super::summary::NO_PROCESS);
    Ok(())
}

pub fn compare(command: &[OsString], pairs: u32) -> Result<Comparison> {
    try_out(command)?;
    let (mut times, mut memories) = (Vec::new(), Vec::new());
    for pair in 0..pairs {
        let mut runs = [[0.0; 2]; 2];
        for side in if pair % 2 == 0 { [0, 1] } else { [1, 0] } {
            runs[side] = measure(command, ["off", ""][side].as_ref())?;
        }
        times.push(runs.map(|[time, _]| time));
        memories.push(runs.map(|[_, memory]| memory));
    }
    Ok(Comparison {
        pairs,
        cpu_seconds: Measure::of(&times)?,
        peak_memory_bytes: Measure::of(&memories)?,
    })
}

impl Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Comparison { pairs, cpu_seconds: time, peak_memory_bytes: memory } = self;
        writeln!(
            f,
            "Without the JIT and with it, over {pairs} pairs of runs, with {}% intervals:",
            100.0 * CONFIDENCE
        )?;
        writeln!(f, "CPU time     {:>9.3} s  {:>9.3} s  {}", time.off, time.on, time.verdict())?;
        writeln!(
            f,
            "Peak memory  {:>11}  {:>11}  {}",
            size(memory.off as u64),
            size(memory.on as u64),
            memory.verdict()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students_on_the_logarithms_of_the_ratios() {
        // The logarithms have the mean 0.2 and the deviation 0.1, and t is 4.303 for two degrees of freedom.
        let Measure { ratio, interval, .. } =
            Measure::of(&[0.1f64, 0.2, 0.3].map(|it| [5.0, 5.0 * it.exp()])).unwrap();
        let logarithms = [ratio, interval[0], interval[1]].map(|it| (1000.0 * it.ln()).round());
        assert_eq!(logarithms, [200.0, -48.0, 448.0]);
    }
}
