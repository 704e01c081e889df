//! Prints a report as Markdown tables, which read well in a terminal and paste into the docs.

use std::{fmt, iter};

use comfy_table::{CellAlignment, Table, presets};

use crate::report::{Cell, Failure, Figure, Overall, Report, Summary};
use crate::vm::VmKind;

#[derive(Clone, Copy)]
enum Quantity {
    Time,
    Memory,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let method = format!("ratio to stock (median of {}; lower is better)", self.runs);
        writeln!(f, "Wall time, {method}\n\n{}\n", table(self, Quantity::Time))?;
        writeln!(f, "Peak memory, {method}\n\n{}", table(self, Quantity::Memory))?;
        if self.failures().next().is_some() {
            writeln!(f, "\nFailed, and left out of the means:\n")?;
        }
        for Failure { benchmark, vm, reason } in self.failures() {
            writeln!(f, "- {benchmark} on {vm}: {reason}")?;
        }
        Ok(())
    }
}

fn table(report: &Report, quantity: Quantity) -> Table {
    let line = |label: &str, text: &dyn Fn(VmKind) -> Option<String>| -> Vec<String> {
        let cells = report.vms.iter().map(|vm| text(vm.kind).unwrap_or("-".into()));
        iter::once(label.into()).chain(cells).collect()
    };
    let summary = |vm| report.summary.get(&vm).filter(|_| vm != VmKind::Stock);

    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header(line("benchmark", &|vm| Some(vm.to_string())));
    for row in &report.benchmarks {
        table.add_row(line(&row.name, &|vm| Some(quantity.cell(vm, row.results.get(&vm)?))));
    }
    table.add_row(line("geometric mean", &|vm| {
        Some(quantity.mean(summary(vm)?, report.benchmarks.len()))
    }));
    table.add_row(line("worst", &|vm| {
        let overall = quantity.overall(summary(vm)?);
        Some(format!("({}) {:.3}", overall.worst_benchmark, overall.worst_ratio))
    }));
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

impl Quantity {
    fn cell(self, vm: VmKind, cell: &Cell) -> String {
        let Cell::Passed { time, memory } = cell else { return "failed".into() };
        let (Figure { ratio, .. }, amount) = match self {
            Self::Time => (time, format!("{:.3} s", time.median)),
            Self::Memory => (memory, format!("{:.1} MiB", memory.median / 1024.0)),
        };
        if vm == VmKind::Stock { amount } else { format!("({amount}) {ratio:.3}") }
    }

    /// A mean over part of the suite says so, since it cannot be compared with its neighbours.
    fn mean(self, summary: &Summary, total: usize) -> String {
        let mean = self.overall(summary).geometric_mean;
        if summary.passed == total {
            format!("{mean:.3}")
        } else {
            format!("({} of {total}) {mean:.3}", summary.passed)
        }
    }

    fn overall(self, summary: &Summary) -> &Overall {
        match self {
            Self::Time => &summary.time,
            Self::Memory => &summary.memory,
        }
    }
}
