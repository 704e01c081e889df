//! Measures what a compile costs the VM's thread and the compile thread, from the JIT's log.

use std::fmt;
use std::fs;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::process;
use crate::stats::percentile;
use crate::suite::Suite;
use crate::vm::Vm;

const PERCENTS: [usize; 4] = [50, 90, 99, 100];

/// In milliseconds, at each of [`PERCENTS`].
#[derive(Serialize)]
pub struct Latency {
    units: usize,
    build: [f64; PERCENTS.len()],
    compile: [f64; PERCENTS.len()],
}

pub fn measure(suite: &Suite, vm: Vm, runs: u32) -> Result<Latency> {
    let log = tempfile::NamedTempFile::new()?;
    let vm = Vm { options: Some(format!("log={}", log.path().display())), ..vm };
    for benchmark in &suite.benchmarks {
        for round in 1..=runs {
            eprintln!("{} {round}/{runs}", benchmark.name);
            let run = process::run(&vm, &suite.directory, &benchmark.args)?;
            if let Some(fault) = suite.check.fault(&run, None) {
                bail!("{} failed: {fault}", benchmark.name);
            }
        }
    }
    let log = fs::read_to_string(log.path())?;
    let compiles = log.lines().filter(|line| line.starts_with("jitd: compile "));
    let (compile, build): (Vec<f64>, Vec<f64>) = compiles
        .map(|line| times_in(line).with_context(|| format!("no times in the log's {line:?}")))
        .collect::<Result<_>>()?;
    ensure!(!build.is_empty(), "nothing was compiled");
    let units = build.len();
    let [build, compile] = [&build, &compile].map(|times| PERCENTS.map(|it| percentile(times, it)));
    Ok(Latency { units, build, compile })
}

/// The line ends like `in 1.2ms, after 310.5µs to build (unit 3)`.
fn times_in(line: &str) -> Option<(f64, f64)> {
    let times = line.rsplit_once(" bytes in ")?.1.split_once(" to build")?.0;
    let (compile, build) = times.split_once(", after ")?;
    milliseconds(compile).zip(milliseconds(build))
}

fn milliseconds(time: &str) -> Option<f64> {
    [("ns", 1e-6), ("µs", 1e-3), ("ms", 1.0), ("s", 1e3)]
        .into_iter()
        .find_map(|(unit, scale)| Some(time.strip_suffix(unit)?.parse::<f64>().ok()? * scale))
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Wall time of {} compiles, in ms\n", self.units)?;
        writeln!(f, "{:20}{:>8}{:>8}{:>8}{:>8}", "", "median", "p90", "p99", "most")?;
        for (thread, times) in
            [("the VM's thread", self.build), ("the compile thread", self.compile)]
        {
            writeln!(f, "{thread:20}{}", times.map(|time| format!("{time:8.2}")).concat())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_times_are_read_in_any_unit() {
        let line = "jitd: compile f a.lua:1: 336 bytes in 1.5s, after 250.0µs to build (unit 1)";
        assert_eq!(times_in(line), Some((1500.0, 0.25)));
    }
}
