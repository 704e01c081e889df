//! The report on programs that time themselves, which lets them leave out start-up and warm-up.

use std::fmt;

use serde::Serialize;

use crate::report::{Figure, Figures, Report};
use crate::rounds::Sample;
use crate::stats::median;
use crate::table::{Comparison, method, write_failures};

#[derive(Serialize)]
pub struct Timings {
    /// What each time is for, such as a pass or a request.
    pub per: &'static str,
    #[serde(flatten)]
    pub report: Report<CpuTime>,
}

#[derive(Serialize)]
pub struct CpuTime {
    nanoseconds: Figure,
}

#[derive(Serialize)]
pub struct Summary {
    passed: usize,
    /// Not a mean, which the few loops that a JIT removes altogether would dominate.
    median_ratio: f64,
}

impl Figures for CpuTime {
    type Summary = Summary;

    fn new(runs: &[Sample], stock: &[Sample]) -> Self {
        let time = |it: &Sample| it.own_time.expect("the check fails a run that prints no time");
        Self { nanoseconds: Figure::new(runs, stock, time) }
    }

    fn summarize(passed: &[(&str, &Self)]) -> Option<Summary> {
        let ratios: Vec<_> = passed.iter().map(|(_, it)| it.nanoseconds.ratio).collect();
        (!ratios.is_empty())
            .then(|| Summary { passed: ratios.len(), median_ratio: median(&ratios) })
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Comparison::new(&self.report, |CpuTime { nanoseconds }| {
            let amount = match nanoseconds.median {
                time @ ..100_000.0 => format!("{time:.1} ns"),
                time => format!("{:.1} µs", time / 1e3),
            };
            (nanoseconds, amount)
        });
        if self.report.benchmarks.len() > 1 {
            table.add_average("median", |summary| (summary.median_ratio, summary.passed));
        }
        writeln!(f, "CPU time per {}, {}\n\n{table}", self.per, method(self.report.runs))?;
        write_failures(f, &self.report)
    }
}
