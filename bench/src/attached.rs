//! Measures what being attached to a daemon costs a program.

use std::fmt;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::daemon::{Daemon, Store, total};
use crate::process;
use crate::rounds::rotated;
use crate::stats::{geometric_mean, median};
use crate::suite::Suite;
use crate::vm::Vm;

#[derive(Serialize)]
pub struct Attached {
    runs: u32,
    /// For each benchmark, the median over its rounds of the time attached over the time alone.
    ratios: Vec<(String, f64)>,
    mean: f64,
}

pub fn measure(suite: &Suite, alone: Vm, runs: u32) -> Result<Attached> {
    let daemon = Daemon::start(&alone.path, Store::Off)?;
    let attached = Vm { options: Some(daemon.option()), ..alone.clone() };
    let mut ratios = Vec::new();
    for benchmark in &suite.benchmarks {
        let (mut by_round, mut reference) = (Vec::new(), None);
        for round in 0..runs {
            let mut seconds = [0.0; 2];
            for &(index, vm) in rotated(&[(0, &alone), (1, &attached)], round) {
                let run = process::run(vm, &suite.directory, &benchmark.args)?;
                if let Some(fault) = suite.check.fault(&run, reference.as_ref()) {
                    bail!("{} failed: {fault}", benchmark.name);
                }
                seconds[index] = run.usage.seconds;
                reference.get_or_insert(run);
            }
            eprintln!(
                "{} {}/{runs} {:.3} s, attached {:.3} s",
                benchmark.name,
                round + 1,
                seconds[0],
                seconds[1]
            );
            by_round.push(seconds[1] / seconds[0]);
        }
        ratios.push((benchmark.name.clone(), median(&by_round)));
    }
    ensure!(
        total(&daemon.scrape()?, "jitd_compiles_total") > 0.0,
        "the daemon counted no compile, so no run was attached"
    );
    let mean = geometric_mean(ratios.iter().map(|&(_, ratio)| ratio));
    Ok(Attached { runs, ratios, mean })
}

impl fmt::Display for Attached {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "Wall time attached to a daemon, over the time with none (median of {} pairs)\n",
            self.runs
        )?;
        self.ratios.iter().try_for_each(|(name, ratio)| writeln!(f, "{name:16}{ratio:.3}"))?;
        writeln!(f, "{:16}{:.3}", "geometric mean", self.mean)
    }
}
