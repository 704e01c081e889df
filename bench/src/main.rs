//! Compares jitd with other Lua and Python VMs, one whole process at a time.

mod attached;
mod awfy;
mod check;
mod cli;
mod daemon;
mod fleet;
mod language;
mod latency;
mod launcher;
mod process;
mod pyperformance;
mod python;
mod report;
mod rounds;
mod startup;
mod stats;
mod suite;
mod table;
mod vm;
mod warm;

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde::Serialize;

use crate::cli::{Cli, FleetArgs, PythonArgs, RunArgs, StartupArgs, SuiteArgs, WarmArgs};
use crate::language::Language;
use crate::report::Report;
use crate::suite::Suite;
use crate::vm::{Vm, VmKind};

fn main() -> std::process::ExitCode {
    let result = match Cli::parse() {
        Cli::Run(args) => run_lua(&args),
        Cli::Python(args) => run_python(&args),
        Cli::Startup(args) => run_startup(&args),
        Cli::Attached(args) => run_attached(&args),
        Cli::Latency(args) => run_latency(&args),
        Cli::Fleet(args) => run_fleet(&args),
        Cli::Warm(args) => run_warm(&args),
        Cli::Launch(args) => launcher::launch(&args).and_then(|usage| print_json(&usage)),
    };
    match result {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("jitd-bench: {error:#}");
            std::process::ExitCode::FAILURE
        }
    }
}

fn load(args: &SuiteArgs, language: Language) -> Result<Suite> {
    Suite::load(&args.folder, language)?.filtered(&args.filter)
}

fn run_lua(args: &RunArgs) -> Result<()> {
    let suite = load(&args.suite, Language::Lua)?;
    compare(&suite, vm::find_all(&args.vms, &args.executables)?, &args.suite)
}

fn run_python(args: &PythonArgs) -> Result<()> {
    let suite = load(&args.suite, Language::Python)?;
    compare(&suite, python::find_all(args, suite.modules.as_deref())?, &args.suite)
}

fn compare(suite: &Suite, vms: Vec<Vm>, args: &SuiteArgs) -> Result<()> {
    let mut rows = Vec::new();
    for benchmark in &suite.benchmarks {
        rows.push((benchmark.name.clone(), rounds::measure(suite, benchmark, &vms, args.runs)?));
    }
    let report = Report::new(args.runs, vms, rows);
    print(&report, args.json)?;

    let failed: Vec<_> = (report.failures())
        .filter(|failure| !failure.vm.may_fail())
        .map(|failure| format!("{} on {}", failure.benchmark, failure.vm))
        .collect();
    ensure!(failed.is_empty(), "failed the check: {}", failed.join(", "));
    Ok(())
}

fn run_startup(args: &StartupArgs) -> Result<()> {
    let stock = Vm::find(VmKind::Stock, &args.executables)?;
    let jitd = Vm::find(VmKind::Jitd, &args.executables)?;
    print(&startup::measure(&stock, &jitd, args.runs)?, args.json)
}

fn run_attached(args: &RunArgs) -> Result<()> {
    let suite = load(&args.suite, Language::Lua)?;
    let jitd = Vm::find(VmKind::Jitd, &args.executables)?;
    print(&attached::measure(&suite, jitd, args.suite.runs)?, args.suite.json)
}

fn run_latency(args: &RunArgs) -> Result<()> {
    let suite = load(&args.suite, Language::Lua)?;
    let jitd = Vm::find(VmKind::Jitd, &args.executables)?;
    print(&latency::measure(&suite, jitd, args.suite.runs)?, args.suite.json)
}

fn run_fleet(args: &FleetArgs) -> Result<()> {
    print(&fleet::measure(&Vm::find(VmKind::Jitd, &args.executables)?, args)?, args.json)
}

fn run_warm(args: &WarmArgs) -> Result<()> {
    let starts = warm::measure(args)?;
    print(&starts, args.json)?;
    args.plot.as_ref().map_or(Ok(()), |file| warm::draw(&starts, file))
}

fn print(report: &(impl Serialize + Display), json: bool) -> Result<()> {
    if json {
        return print_json(report);
    }
    write!(io::stdout(), "{report}").context("cannot write the report")
}

fn print_json(report: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(report)?;
    writeln!(io::stdout(), "{json}").context("cannot write the report")
}
