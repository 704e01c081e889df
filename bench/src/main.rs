//! Compares jitd with other Lua and Python VMs, one whole process at a time.

mod apps;
mod attached;
mod awfy;
mod check;
mod cli;
mod daemon;
mod fleet;
mod idioms;
mod language;
mod latency;
mod launcher;
mod process;
mod pyperformance;
mod python;
mod report;
mod rounds;
mod script;
mod self_timed;
mod startup;
mod stats;
mod suite;
mod table;
mod turns;
mod vm;
mod warm;
mod warm_column;

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde::Serialize;

use crate::cli::{
    AppsArgs, Cli, FleetArgs, IdiomsArgs, LuaAppsArgs, LuaIdiomsArgs, PythonArgs, RequestsArgs,
    Rounds, RunArgs, StartupArgs, SuiteArgs, WarmArgs, WorkersArgs,
};
use crate::language::Language;
use crate::report::{Figures, Report, WholeProcess};
use crate::self_timed::Timings;
use crate::suite::Suite;
use crate::vm::{Vm, VmKind};
use crate::warm_column::WarmColumn;

fn main() -> std::process::ExitCode {
    let result = match Cli::parse() {
        Cli::Run(args) => run_lua(&args),
        Cli::LuaApps(args) => run_lua_apps(&args),
        Cli::LuaIdioms(args) => run_lua_idioms(&args),
        Cli::Python(args) => run_python(&args),
        Cli::Apps(args) => run_apps(&args),
        Cli::Requests(args) => run_requests(&args),
        Cli::Workers(args) => run_workers(&args),
        Cli::Idioms(args) => run_idioms(&args),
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
    Suite::load(&args.folder, language)?.filtered(&args.filter.words)
}

fn run_lua(args: &RunArgs) -> Result<()> {
    let suite = load(&args.suite, Language::Lua)?;
    compare(&suite, vm::find_all(&args.luas)?, &args.suite.rounds)
}

fn run_lua_apps(args: &LuaAppsArgs) -> Result<()> {
    let vms = vm::find_all(&args.luas)?;
    let suite = apps::load_lua(args, &vms[0])?.filtered(&args.filter.words)?;
    compare(&suite, vms, &args.rounds)
}

fn run_lua_idioms(args: &LuaIdiomsArgs) -> Result<()> {
    let vms = vm::find_all(&args.luas)?;
    let suite = idioms::load_lua(args, &vms[0])?.filtered(&args.filter.words)?;
    compare_own_times(&suite, vms, &args.rounds, "pass")
}

fn run_python(args: &PythonArgs) -> Result<()> {
    let suite = load(&args.suite, Language::Python)?;
    compare(&suite, python::find_all(&args.pythons, suite.modules.as_deref())?, &args.suite.rounds)
}

fn run_apps(args: &AppsArgs) -> Result<()> {
    let vms = python::find_all(&args.pythons, None)?;
    let suite = apps::load(args, &vms[0])?.filtered(&args.filter.words)?;
    compare(&suite, vms, &args.rounds)
}

fn run_requests(args: &RequestsArgs) -> Result<()> {
    let suite = apps::load_service(args)?;
    compare_own_times(&suite, python::find_all(&args.pythons, None)?, &args.rounds, "request")
}

fn run_workers(args: &WorkersArgs) -> Result<()> {
    compare(&apps::load_workers(args)?, python::find_all(&args.pythons, None)?, &args.rounds)
}

fn run_idioms(args: &IdiomsArgs) -> Result<()> {
    let vms = python::find_all(&args.pythons, None)?;
    let suite = idioms::load(args, &vms[0])?.filtered(&args.filter.words)?;
    compare_own_times(&suite, vms, &args.rounds, "pass")
}

fn compare(suite: &Suite, vms: Vec<Vm>, args: &Rounds) -> Result<()> {
    let report = measure::<WholeProcess>(suite, vms, args)?;
    print(&report, args.json)?;
    ensure_passed(&report)
}

fn compare_own_times(suite: &Suite, vms: Vec<Vm>, args: &Rounds, per: &'static str) -> Result<()> {
    let timings = Timings { per, report: measure(suite, vms, args)? };
    print(&timings, args.json)?;
    ensure_passed(&timings.report)
}

fn measure<F: Figures>(suite: &Suite, mut vms: Vec<Vm>, args: &Rounds) -> Result<Report<F>> {
    let mut rows = Vec::new();
    pin_if_asked(args)?;
    for benchmark in &suite.benchmarks {
        let warm = vms.iter_mut().find(|vm| vm.kind == VmKind::JitdWarm);
        let warm = warm.map(|vm| WarmColumn::prepare(vm, suite, benchmark)).transpose()?;
        let outcomes = rounds::measure(suite, benchmark, &vms, args)?;
        warm.map_or(Ok(()), |warm| warm.finish(benchmark))?;
        rows.push((benchmark.name.clone(), outcomes));
    }
    Ok(Report::new(args.runs, vms, rows))
}

fn pin_if_asked(args: &Rounds) -> Result<()> {
    if args.pin { launcher::pin_to_one_core() } else { Ok(()) }
}

fn prepare_single_runs(args: &Rounds) -> Result<()> {
    ensure!(!args.turns, "this subcommand runs one process at a time; leave out --turns");
    pin_if_asked(args)
}

fn ensure_passed<F: Figures>(report: &Report<F>) -> Result<()> {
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
    let jitd = Vm::find(VmKind::Jitd, &args.luas.executables)?;
    prepare_single_runs(&args.suite.rounds)?;
    print(&attached::measure(&suite, jitd, args.suite.rounds.runs)?, args.suite.rounds.json)
}

fn run_latency(args: &RunArgs) -> Result<()> {
    let suite = load(&args.suite, Language::Lua)?;
    let jitd = Vm::find(VmKind::Jitd, &args.luas.executables)?;
    prepare_single_runs(&args.suite.rounds)?;
    print(&latency::measure(&suite, jitd, args.suite.rounds.runs)?, args.suite.rounds.json)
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
