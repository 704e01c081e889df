//! Compares jitd-lua with stock Lua and LuaJIT, one whole process at a time.

mod attached;
mod awfy;
mod check;
mod cli;
mod daemon;
mod fleet;
mod latency;
mod launcher;
mod process;
mod report;
mod rounds;
mod startup;
mod stats;
mod suite;
mod table;
mod vm;

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde::Serialize;

use crate::cli::{Cli, FleetArgs, RunArgs, StartupArgs};
use crate::report::Report;
use crate::suite::Suite;
use crate::vm::{Vm, VmKind};

fn main() -> std::process::ExitCode {
    let result = match Cli::parse() {
        Cli::Run(args) => run_suite(&args),
        Cli::Startup(args) => run_startup(&args),
        Cli::Attached(args) => run_attached(&args),
        Cli::Latency(args) => run_latency(&args),
        Cli::Fleet(args) => run_fleet(&args),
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

fn run_suite(args: &RunArgs) -> Result<()> {
    let suite = Suite::load(&args.folder)?.filtered(&args.filter)?;
    let vms = vm::find_all(&args.vms, &args.executables)?;
    let mut rows = Vec::new();
    for benchmark in &suite.benchmarks {
        rows.push((benchmark.name.clone(), rounds::measure(&suite, benchmark, &vms, args.runs)?));
    }
    let report = Report::new(args.runs, vms, rows);
    print(&report, args.json)?;

    // LuaJIT implements Lua 5.1, so it may rightly fail on a 5.4 program.
    let failed: Vec<_> = (report.failures())
        .filter(|failure| failure.vm != VmKind::Luajit)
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
    let suite = Suite::load(&args.folder)?.filtered(&args.filter)?;
    let jitd = Vm::find(VmKind::Jitd, &args.executables)?;
    print(&attached::measure(&suite, jitd, args.runs)?, args.json)
}

fn run_latency(args: &RunArgs) -> Result<()> {
    let suite = Suite::load(&args.folder)?.filtered(&args.filter)?;
    let jitd = Vm::find(VmKind::Jitd, &args.executables)?;
    print(&latency::measure(&suite, jitd, args.runs)?, args.json)
}

fn run_fleet(args: &FleetArgs) -> Result<()> {
    print(&fleet::measure(&Vm::find(VmKind::Jitd, &args.executables)?, args)?, args.json)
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
