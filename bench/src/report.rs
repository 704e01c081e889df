//! Reduces the samples to ratios against stock. These types are also the format of `--json`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::rounds::{Outcome, Outcomes, Sample};
use crate::stats::{geometric_mean, median};
use crate::vm::{Vm, VmKind};

/// What a report says of a benchmark that a VM passed.
pub trait Figures: Sized {
    type Summary: Serialize;

    fn new(runs: &[Sample], stock: &[Sample]) -> Self;

    /// Sums up the benchmarks that a VM passed, if there are any.
    fn summarize(passed: &[(&str, &Self)]) -> Option<Self::Summary>;
}

#[derive(Serialize)]
pub struct Report<F: Figures> {
    pub runs: u32,
    pub vms: Vec<Vm>,
    pub benchmarks: Vec<Row<F>>,
    /// Leaves out a VM that passed nothing.
    pub summary: BTreeMap<VmKind, F::Summary>,
}

#[derive(Serialize)]
pub struct Row<F> {
    pub name: String,
    pub results: BTreeMap<VmKind, Cell<F>>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Cell<F> {
    Passed(F),
    Failed { reason: String },
    Unsupported { reason: String },
}

/// Seconds of wall time and of CPU time, and KiB of peak resident memory.
#[derive(Serialize)]
pub struct WholeProcess {
    pub time: Figure,
    pub cpu: Figure,
    pub memory: Figure,
}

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
    pub cpu: Overall,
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

impl<F: Figures> Report<F> {
    pub fn new(runs: u32, vms: Vec<Vm>, rows: Vec<(String, Outcomes)>) -> Self {
        let benchmarks: Vec<_> =
            rows.into_iter().map(|(name, outcomes)| Row::new(name, &outcomes)).collect();
        let summary = vms.iter().filter_map(|vm| {
            let passed: Vec<_> = benchmarks.iter().filter_map(|row| row.passed(vm.kind)).collect();
            Some((vm.kind, F::summarize(&passed)?))
        });
        Self { runs, summary: summary.collect(), vms, benchmarks }
    }

    pub fn failures(&self) -> impl Iterator<Item = Failure<'_>> {
        self.benchmarks.iter().flat_map(|row| {
            row.results.iter().filter_map(|(&vm, cell)| match cell {
                Cell::Passed(_) | Cell::Unsupported { .. } => None,
                Cell::Failed { reason } => Some(Failure { benchmark: &row.name, vm, reason }),
            })
        })
    }
}

impl<F: Figures> Row<F> {
    fn new(name: String, outcomes: &Outcomes) -> Self {
        let cell = |outcome: &Outcome| match (outcome, &outcomes[&VmKind::Stock]) {
            (Outcome::Passed(runs), Outcome::Passed(stock)) => Cell::Passed(F::new(runs, stock)),
            (Outcome::Failed(reason), _) | (_, Outcome::Failed(reason)) => {
                Cell::Failed { reason: reason.clone() }
            }
            (Outcome::Unsupported(reason), _) | (_, Outcome::Unsupported(reason)) => {
                Cell::Unsupported { reason: reason.clone() }
            }
        };
        Self { name, results: outcomes.iter().map(|(&vm, outcome)| (vm, cell(outcome))).collect() }
    }

    fn passed(&self, vm: VmKind) -> Option<(&str, &F)> {
        let Cell::Passed(figures) = self.results.get(&vm)? else { return None };
        Some((&self.name, figures))
    }
}

impl Figure {
    pub fn new(runs: &[Sample], stock: &[Sample], quantity: fn(&Sample) -> f64) -> Self {
        let baseline = median(&stock.iter().map(quantity).collect::<Vec<_>>());
        let samples: Vec<_> = runs.iter().map(quantity).collect();
        let median = median(&samples);
        Self { median, ratio: median / baseline, samples }
    }
}

impl Figures for WholeProcess {
    type Summary = Summary;

    fn new(runs: &[Sample], stock: &[Sample]) -> Self {
        Self {
            time: Figure::new(runs, stock, |sample| sample.usage.seconds),
            cpu: Figure::new(runs, stock, |sample| sample.usage.cpu_seconds),
            memory: Figure::new(runs, stock, |sample| sample.usage.peak_kib as f64),
        }
    }

    fn summarize(passed: &[(&str, &Self)]) -> Option<Summary> {
        let overall = |figure: fn(&Self) -> &Figure| {
            let ratios = passed.iter().map(|&(name, it)| (name, figure(it).ratio));
            Overall::new(&ratios.collect::<Vec<_>>())
        };
        Some(Summary {
            passed: passed.len(),
            time: overall(|it| &it.time)?,
            cpu: overall(|it| &it.cpu)?,
            memory: overall(|it| &it.memory)?,
        })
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
    use crate::launcher::Usage;
    use crate::vm::Setup;

    fn passed(seconds: &[f64], peak_kib: u64) -> Outcome {
        let usage = |&seconds| Usage { wait_status: 0, seconds, cpu_seconds: seconds, peak_kib };
        Outcome::Passed(
            seconds.iter().map(usage).map(|usage| Sample { usage, own_time: None }).collect(),
        )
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
        let report = Report::<WholeProcess>::new(3, vms.into(), rows);

        let Summary { passed, time, memory, .. } = &report.summary[&VmKind::Jitd];
        assert_eq!(*passed, 2);
        assert!((time.geometric_mean - 0.5).abs() < 1e-12);
        assert_eq!((time.worst_benchmark.as_str(), time.worst_ratio), ("slow", 2.0));
        assert!((memory.geometric_mean - 3.0).abs() < 1e-12);
        assert_eq!((memory.worst_benchmark.as_str(), memory.worst_ratio), ("fast", 9.0));
    }
}
