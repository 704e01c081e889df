//! Prints a report as Markdown tables, which read well in a terminal and paste into the docs.

use std::{fmt, iter};

use comfy_table::{CellAlignment, Table, presets};

use crate::report::{Cell, Failure, Figure, Figures, Overall, Report, Summary, WholeProcess};
use crate::vm::VmKind;

/// A table with a column for each VM, a row for each benchmark, and then rows that sum them up.
pub struct Comparison<'a, F: Figures> {
    report: &'a Report<F>,
    table: Table,
}

impl<'a, F: Figures> Comparison<'a, F> {
    /// `show` picks a cell's figure, and writes its median with a unit.
    pub fn new(report: &'a Report<F>, show: impl Fn(&F) -> (&Figure, String)) -> Self {
        let mut table = Table::new();
        table.load_preset(presets::ASCII_MARKDOWN);
        table.set_header(line(report, "benchmark", |vm| Some(vm.to_string())));
        for row in &report.benchmarks {
            table.add_row(line(report, &row.name, |vm| match row.results.get(&vm)? {
                Cell::Passed(figures) => {
                    let (Figure { ratio, .. }, amount) = show(figures);
                    Some(if vm == VmKind::Stock {
                        amount
                    } else {
                        format!("({amount}) {ratio:.3}")
                    })
                }
                Cell::Failed { .. } => Some("failed".into()),
                Cell::Unsupported { .. } => None,
            }));
        }
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        Self { report, table }
    }

    pub fn add_summary(&mut self, label: &str, text: impl Fn(&F::Summary) -> String) {
        let summary = |vm| self.report.summary.get(&vm).filter(|_| vm != VmKind::Stock);
        self.table.add_row(line(self.report, label, |vm| summary(vm).map(&text)));
    }

    /// `average` gives the value, and the number of benchmarks that it covers. One over part of the
    /// suite says so, since it cannot be compared with its neighbours.
    pub fn add_average(&mut self, label: &str, average: impl Fn(&F::Summary) -> (f64, usize)) {
        let total = self.report.benchmarks.len();
        self.add_summary(label, |summary| match average(summary) {
            (value, passed) if passed == total => format!("{value:.3}"),
            (value, passed) => format!("({passed} of {total}) {value:.3}"),
        });
    }
}

impl<F: Figures> fmt::Display for Comparison<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.table.fmt(f)
    }
}

fn line<F: Figures>(
    report: &Report<F>,
    label: &str,
    text: impl Fn(VmKind) -> Option<String>,
) -> Vec<String> {
    let cells = report.vms.iter().map(|vm| text(vm.kind).unwrap_or("-".into()));
    iter::once(label.into()).chain(cells).collect()
}

pub fn method(runs: u32) -> String {
    format!("ratio to stock (median of {runs}; lower is better)")
}

pub fn write_failures<F: Figures>(f: &mut fmt::Formatter, report: &Report<F>) -> fmt::Result {
    if report.failures().next().is_some() {
        writeln!(f, "\nFailed, and left out of the means:\n")?;
    }
    for Failure { benchmark, vm, reason } in report.failures() {
        writeln!(f, "- {benchmark} on {vm}: {reason}")?;
    }
    Ok(())
}

impl fmt::Display for Report<WholeProcess> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let method = method(self.runs);
        writeln!(f, "Wall time, {method}\n\n{}\n", Quantity::Time.table(self))?;
        writeln!(f, "CPU time of all threads, {method}\n\n{}\n", Quantity::Cpu.table(self))?;
        writeln!(f, "Peak memory, {method}\n\n{}", Quantity::Memory.table(self))?;
        write_failures(f, self)
    }
}

#[derive(Clone, Copy)]
enum Quantity {
    Time,
    Cpu,
    Memory,
}

impl Quantity {
    fn table(self, report: &Report<WholeProcess>) -> Comparison<'_, WholeProcess> {
        let mut table = Comparison::new(report, |WholeProcess { time, cpu, memory }| match self {
            Self::Time => (time, format!("{:.3} s", time.median)),
            Self::Cpu => (cpu, format!("{:.3} s", cpu.median)),
            Self::Memory => (memory, format!("{:.1} MiB", memory.median / 1024.0)),
        });
        table.add_average("geometric mean", |it| (self.overall(it).geometric_mean, it.passed));
        table.add_summary("worst", |summary| {
            let overall = self.overall(summary);
            format!("({}) {:.3}", overall.worst_benchmark, overall.worst_ratio)
        });
        table
    }

    fn overall(self, summary: &Summary) -> &Overall {
        match self {
            Self::Time => &summary.time,
            Self::Cpu => &summary.cpu,
            Self::Memory => &summary.memory,
        }
    }
}
