//! Reduces the samples to ratios against stock. These types are also the format of `--json`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::launcher::Usage;
use crate::rounds::{Outcome, Outcomes};
use crate::stats::{geometric_mean, median};
use crate::vm::{Vm, VmKind};

#[derive(Serialize)]
pub struct Report {
    pub runs: u32,
    pub vms: Vec<Vm>,
    pub benchmarks: Vec<Row>,
    /// Leaves out a VM that passed nothing.
    pub summary: BTreeMap<VmKind, Summary>,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub results: BTreeMap<VmKind, Cell>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Cell {
    Passed { time: Figure, memory: Figure },
    Failed { reason: String },
}

/// Seconds of wall time, or KiB of peak resident memory.
#[derive(Serialize)]
pub struct Figure {
    pub median: f64,
    pub ratio: f64,
    samples: Vec<f64>,
}

#[derive(Serialize)]
pub struct Summary {
    pub passed: usize,
    pub time: Overall,
    pub memory: Overall,
}

#[derive(Serialize)]
pub struct Overall {
    pub geometric_mean: f64,
    pub worst_benchmark: String,
    pub worst_ratio: f64,
}

pub struct Failure<'a> {
    pub benchmark: &'a str,
    pub vm: VmKind,
    pub reason: &'a str,
}

impl Report {
    pub fn new(runs: u32, vms: Vec<Vm>, rows: Vec<(String, Outcomes)>) -> Self {
        let benchmarks: Vec<_> =
            rows.into_iter().map(|(name, outcomes)| Row::new(name, &outcomes)).collect();
        let summary =
            vms.iter().filter_map(|vm| Some((vm.kind, Summary::new(vm.kind, &benchmarks)?)));
        Self { runs, summary: summary.collect(), vms, benchmarks }
    }

    pub fn failures(&self) -> impl Iterator<Item = Failure<'_>> {
        self.benchmarks.iter().flat_map(|row| {
            row.results.iter().filter_map(|(&vm, cell)| match cell {
                Cell::Passed { .. } => None,
                Cell::Failed { reason } => Some(Failure { benchmark: &row.name, vm, reason }),
            })
        })
    }
}

impl Row {
    fn new(name: String, outcomes: &Outcomes) -> Self {
        let cell = |outcome: &Outcome| match (outcome, &outcomes[&VmKind::Stock]) {
            (Outcome::Passed(runs), Outcome::Passed(stock)) => Cell::Passed {
                time: Figure::new(runs, stock, |usage| usage.seconds),
                memory: Figure::new(runs, stock, |usage| usage.peak_kib as f64),
            },
            (Outcome::Failed(reason), _) | (_, Outcome::Failed(reason)) => {
                Cell::Failed { reason: reason.clone() }
            }
        };
        Self { name, results: outcomes.iter().map(|(&vm, outcome)| (vm, cell(outcome))).collect() }
    }
}

impl Figure {
    fn new(runs: &[Usage], stock: &[Usage], quantity: fn(&Usage) -> f64) -> Self {
        let baseline = median(&stock.iter().map(quantity).collect::<Vec<_>>());
        let samples: Vec<_> = runs.iter().map(quantity).collect();
        let median = median(&samples);
        Self { median, ratio: median / baseline, samples }
    }
}

impl Summary {
    fn new(vm: VmKind, rows: &[Row]) -> Option<Self> {
        let (mut times, mut memories) = (Vec::new(), Vec::new());
        for row in rows {
            if let Some(Cell::Passed { time, memory }) = row.results.get(&vm) {
                times.push((row.name.as_str(), time.ratio));
                memories.push((row.name.as_str(), memory.ratio));
            }
        }
        let (time, memory) = (Overall::new(&times)?, Overall::new(&memories)?);
        Some(Self { passed: times.len(), time, memory })
    }
}

impl Overall {
    fn new(ratios: &[(&str, f64)]) -> Option<Self> {
        let &(worst, worst_ratio) = ratios.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let geometric_mean = geometric_mean(ratios.iter().map(|&(_, ratio)| ratio));
        Some(Self { geometric_mean, worst_benchmark: worst.into(), worst_ratio })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vm::Setup;

    fn passed(seconds: &[f64], peak_kib: u64) -> Outcome {
        let usage = |&seconds| Usage { wait_status: 0, seconds, peak_kib };
        Outcome::Passed(seconds.iter().map(usage).collect())
    }

    #[test]
    fn the_summary_compares_medians_and_leaves_out_failures() {
        let row = |name: &str, jitd| {
            let stock = passed(&[2.0, 50.0, 1.0], 1000);
            (name.into(), Outcomes::from([(VmKind::Stock, stock), (VmKind::Jitd, jitd)]))
        };
        let rows = vec![
            row("fast", passed(&[9.0, 0.25, 0.25], 9000)),
            row("slow", passed(&[4.0, 3.0, 5.0], 1000)),
            row("wrong", Outcome::Failed("stdout differs".into())),
        ];
        let vms = [VmKind::Stock, VmKind::Jitd].map(|kind| Vm {
            kind,
            path: "lua".into(),
            options: None,
            setup: Setup::lua(),
        });
        let report = Report::new(3, vms.into(), rows);

        let Summary { passed, time, memory } = &report.summary[&VmKind::Jitd];
        assert_eq!(*passed, 2);
        assert!((time.geometric_mean - 0.5).abs() < 1e-12);
        assert_eq!((time.worst_benchmark.as_str(), time.worst_ratio), ("slow", 2.0));
        assert!((memory.geometric_mean - 3.0).abs() < 1e-12);
        assert_eq!((memory.worst_benchmark.as_str(), memory.worst_ratio), ("fast", 9.0));
    }
}
