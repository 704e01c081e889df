//! Runs the benchmarks that `pyperformance.txt` lists, from an installed pyperformance.
//!
//! pyperf would calibrate a loop count for each VM and spawn many workers. Here each benchmark is
//! one worker with a fixed count, so that every VM does the same work in the process that is timed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::check::Check;
use crate::suite::{Benchmark, Suite};

const LIST: &str = include_str!("../pyperformance.txt");
const BENCHMARKS: &str = "data-files/benchmarks";

pub fn is_package(folder: &Path) -> bool {
    folder.join(BENCHMARKS).is_dir()
}

pub fn load(package: &Path) -> Result<Suite> {
    let modules = fs::canonicalize(package.join(".."))?;
    ensure!(
        modules.join("pyperf").is_dir(),
        "pyperf is not beside {package:?}; install both with `pip install --target FOLDER pyperformance`"
    );
    let benchmarks = (LIST.lines())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| parse(line).with_context(|| format!("pyperformance.txt: cannot read {line:?}")))
        .collect::<Result<_>>()?;
    let directory = package.join(BENCHMARKS);
    Ok(Suite { directory, modules: Some(modules), check: Check::ExitsZero, benchmarks })
}

fn parse(line: &str) -> Option<Benchmark> {
    let mut words = line.split_whitespace();
    let (name, loops, folder) = (words.next()?, words.next()?, words.next()?);
    let loops: u32 = loops.parse().ok()?;
    let (script, loops) = (format!("{folder}/run_benchmark.py"), format!("--loops={loops}"));
    let worker = [&script, "--worker", &loops, "--values=1", "--warmups=0"];
    let args = worker.into_iter().chain(words).map(Into::into).collect();
    Some(Benchmark { name: name.into(), args })
}
