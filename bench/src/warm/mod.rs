//! Compares a program's first run with its second, which starts from what a daemon kept of the first.

mod curve;
mod plot;
mod steps;

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::cli::WarmArgs;
use crate::daemon::{Daemon, Store};
use crate::python;
use crate::stats::median;
use crate::vm::{Vm, VmKind};
use curve::Curve;
use steps::{Steps, run_in_turns};

pub use plot::draw;

/// The share of the first run's peak speed at which a run counts as warm.
const WARM: f64 = 0.9;

#[derive(Serialize)]
pub struct Starts {
    runs: u32,
    programs: Vec<Program>,
}

#[derive(Serialize)]
struct Program {
    name: String,
    first: Run,
    second: Run,
}

/// The medians over the rounds.
#[derive(Serialize)]
struct Run {
    deopts: f64,
    compiles: f64,
    /// None if it never gets there.
    seconds_to_warm: Option<f64>,
    curve: Curve,
}

pub fn measure(args: &WarmArgs) -> Result<Starts> {
    let daemon = Daemon::start(&Vm::find(VmKind::Jitd, &args.executables)?.path, Store::Local)?;
    let mut programs = Vec::new();
    for (index, path) in args.programs.iter().enumerate() {
        let find = |kind| match path.extension().and_then(|it| it.to_str()) {
            Some("lua") => Vm::find(kind, &args.executables),
            Some("py") => python::find_cpython(kind, &args.cpython, args.modules.as_deref()),
            _ => bail!("{path:?} is not a .lua or .py program"),
        };
        let (stock, jitd) = (find(VmKind::Stock)?, find(VmKind::Jitd)?);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let service = |round| Vm {
            options: Some(daemon.options_of_service(&format!("{index}.{round}"))),
            ..jitd.clone()
        };
        let rounds = run_rounds(path, &stock, service, args.runs);
        programs.push(summarize(&name, &rounds.with_context(|| format!("{name} failed"))?));
    }
    Ok(Starts { runs: args.runs, programs })
}

/// A round has stock's run, the first of a new service, and the second of the last round's.
fn run_rounds(
    program: &Path,
    stock: &Vm,
    service: impl Fn(u32) -> Vm,
    runs: u32,
) -> Result<Vec<Vec<Steps>>> {
    run_in_turns(&[&service(0)], program)?;
    let run = |round| {
        eprintln!("{} {round}/{runs}", program.display());
        let steps = run_in_turns(&[stock, &service(round), &service(round - 1)], program)?;
        ensure!(steps[2].counters.warm_functions > 0, "its second run was given no profile");
        Ok(steps)
    };
    (1..=runs).map(run).collect()
}

fn summarize(name: &str, rounds: &[Vec<Steps>]) -> Program {
    let middle = |of: &dyn Fn(&[Steps]) -> f64| {
        median(&rounds.iter().map(|round| of(round)).collect::<Vec<_>>())
    };
    let count = rounds.iter().map(|round| round[0].seconds.len()).min().unwrap_or(0);
    // Ratios within a round are steadier than its times.
    let time = |run: usize, step: usize| {
        middle(&|it| it[0].seconds[step])
            * middle(&|it| it[run].seconds[step] / it[0].seconds[step])
    };
    let seconds = |run| (0..count).map(|step| time(run, step)).collect::<Vec<_>>();
    let curves = [1, 2].map(|run| (run, Curve::new(&seconds(0), &seconds(run))));
    let goal = WARM * curves[0].1.peak;
    let [first, second] = curves.map(|(run, curve)| Run {
        deopts: middle(&|it| it[run].counters.deopts as f64),
        compiles: middle(&|it| it[run].counters.compiles as f64),
        seconds_to_warm: curve.seconds_to_reach(goal),
        curve,
    });
    Program { name: name.into(), first, second }
}

type Figure = fn(&Run) -> Option<f64>;

impl fmt::Display for Starts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rows: [(&str, usize, Figure); 5] = [
            ("deopts", 0, |run| Some(run.deopts)),
            ("compiles", 0, |run| Some(run.compiles)),
            ("seconds to 90% of the first run's peak", 2, |run| run.seconds_to_warm),
            ("peak speed, times stock's", 2, |run| Some(run.curve.peak)),
            ("seconds in all", 2, |run| Some(run.curve.seconds)),
        ];
        writeln!(f, "Medians of {}", self.runs)?;
        for Program { name, first, second } in &self.programs {
            let mut table = Table::new();
            table.load_preset(presets::ASCII_MARKDOWN).set_header([
                name,
                "first run",
                "second run",
                "ratio",
            ]);
            for (label, decimals, figure) in rows {
                let text = |value: Option<f64>, decimals| {
                    value.map_or("-".into(), |it| format!("{it:.decimals$}"))
                };
                let (first, second) = (figure(first), figure(second));
                let ratio = first
                    .zip(second)
                    .map(|(first, second)| second / first)
                    .filter(|it| it.is_finite());
                table.add_row([
                    label.into(),
                    text(first, decimals),
                    text(second, decimals),
                    text(ratio, 2),
                ]);
            }
            table
                .column_iter_mut()
                .skip(1)
                .for_each(|it| it.set_cell_alignment(CellAlignment::Right));
            writeln!(f, "\n{table}")?;
        }
        Ok(())
    }
}
