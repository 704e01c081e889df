//! Deals the seeds out to worker processes, so that a crash loses nothing and names its seed.

use crate::{Options, report};
use anyhow::{Context, Result};
use jitd_fuzz_ir::Coverage;
use std::ops::Range;
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::time::Instant;

const SEEDS_FOR_A_WORKER: u64 = 2_000;

struct Progress {
    untried: Range<u64>,
    coverage: Coverage,
    /// Each seed that failed, with how its worker ended.
    failures: Vec<(u64, String)>,
}

impl Progress {
    fn next_batch(&mut self) -> Option<Range<u64>> {
        let Range { start, end } = self.untried;
        self.untried.start = end.min(start.saturating_add(SEEDS_FOR_A_WORKER));
        (start < end && self.failures.is_empty()).then_some(start..self.untried.start)
    }
}

fn work(options: &Options, progress: &Mutex<Progress>) -> Result<()> {
    let lock = || progress.lock().expect("no thread panics with the lock");
    for seeds in std::iter::from_fn(|| lock().next_batch()) {
        let output = Command::new(std::env::current_exe()?)
            .args(["--worker", &format!("--seed={}", seeds.start)])
            .arg(format!("--count={}", seeds.end - seeds.start))
            .args(options.mutate.then_some("--mutate"))
            .output()
            .context("cannot start a worker")?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let last = stdout.lines().last().context("a worker ended before its first seed")?;
        match output.status.success() {
            true => lock().coverage.merge(serde_json::from_str(last)?),
            false => lock().failures.push((last.parse()?, report::ending(&output))),
        }
    }
    Ok(())
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (started, untried) = (Instant::now(), options.seeds());
    let progress =
        Mutex::new(Progress { untried, coverage: Coverage::default(), failures: Vec::new() });
    std::thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| work(options, &progress));
        let threads: Vec<_> = (0..options.jobs.get()).map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
    })?;
    let Progress { coverage, failures, .. } = progress.into_inner()?;
    if let Some((seed, ending)) = failures.into_iter().min() {
        report::failure(options, seed, &ending)?;
        return Ok(ExitCode::FAILURE);
    }
    print!("{coverage}");
    println!("seeds {:?} passed in {:.1?}", options.seeds(), started.elapsed());
    Ok(ExitCode::SUCCESS)
}
