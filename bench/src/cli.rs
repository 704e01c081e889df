//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum, value_parser};

use crate::vm::VmKind;

/// Compares jitd's speed and memory with those of other Lua and Python VMs
#[derive(Parser)]
#[command(name = "jitd-bench", version)]
pub enum Cli {
    /// Run a suite on each VM, check the results and compare with stock Lua
    Run(RunArgs),
    /// Run a suite on each Python VM, check the results and compare with stock CPython
    Python(PythonArgs),
    /// Compare the time that stock Lua and jitd-lua take to run `-e ''`
    Startup(StartupArgs),
    /// Compare jitd-lua attached to a daemon with jitd-lua alone, on a suite
    Attached(RunArgs),
    /// Measure how long a suite's compiles take, on the VM's thread and in the background
    Latency(RunArgs),
    /// Measure the daemon's scrapes and memory with many processes attached
    Fleet(FleetArgs),
    /// Compare each program's first run with its second, which starts from saved profiles
    Warm(WarmArgs),
    /// Measure one process on behalf of the other subcommands
    #[command(hide = true)]
    Launch(LaunchArgs),
}

#[derive(Args)]
pub struct SuiteArgs {
    /// A checkout of smarr/are-we-fast-yet, a folder of programs, or for Python the folder of the
    /// package pyperformance
    pub folder: PathBuf,
    /// Runs of each benchmark on each VM
    #[arg(short = 'n', long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Run only the benchmarks whose name contains one of these words, in any case
    #[arg(short, long, value_delimiter = ',', value_name = "WORD,...")]
    pub filter: Vec<String>,
    /// Print the report as JSON, with every sample
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub suite: SuiteArgs,
    /// The VMs to run; stock is the baseline, so it always runs
    #[arg(long, value_delimiter = ',', value_name = "VM,...")]
    #[arg(default_value = "stock,luajit,jitd-off,jitd")]
    pub vms: Vec<VmKind>,
    #[command(flatten)]
    pub executables: Executables,
}

#[derive(Args)]
pub struct PythonArgs {
    #[command(flatten)]
    pub suite: SuiteArgs,
    /// The ways to run --python; stock is the baseline, so it always runs
    #[arg(long, value_delimiter = ',', value_name = "VM,...", default_value = "stock,jitd")]
    #[arg(value_parser = PossibleValuesParser::new(["stock", "jitd-off", "jitd"])
        .try_map(|name| VmKind::from_str(&name, false)))]
    pub vms: Vec<VmKind>,
    #[command(flatten)]
    pub cpython: Cpython,
    /// Add a column for a CPython that was built with its own JIT, run with PYTHON_JIT=1
    #[arg(long, value_name = "PATH")]
    pub python_jit: Option<PathBuf>,
    /// Add a column for a CPython that has CinderX installed
    #[arg(long, value_name = "PATH")]
    pub cinderx: Option<PathBuf>,
    /// Add a column for PyPy
    #[arg(long, value_name = "PATH")]
    pub pypy: Option<PathBuf>,
}

#[derive(Args)]
pub struct Cpython {
    /// CPython, for both stock and `-m jitd`
    #[arg(long, value_name = "PATH", default_value = "python3.14")]
    pub python: PathBuf,
    /// A folder that holds the package jitd, if --python does not have it installed
    #[arg(long, value_name = "FOLDER")]
    pub jitd_path: Option<PathBuf>,
}

#[derive(Args)]
pub struct WarmArgs {
    /// Lua or Python programs that print a line for each step of their work
    #[arg(required = true)]
    pub programs: Vec<PathBuf>,
    /// Rounds, each of stock's run, a first and a second
    #[arg(short = 'n', long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Draw the curves
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Print the report as JSON, with the curves
    #[arg(long)]
    pub json: bool,
    /// A folder of Python packages that the programs import
    #[arg(long, value_name = "FOLDER")]
    pub modules: Option<PathBuf>,
    #[command(flatten)]
    pub cpython: Cpython,
    #[command(flatten)]
    pub executables: Executables,
}

#[derive(Args)]
pub struct StartupArgs {
    /// Runs of each VM
    #[arg(short = 'n', long, default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub executables: Executables,
}

#[derive(Args)]
pub struct FleetArgs {
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=4000))]
    pub agents: u32,
    /// The agents are spread over so many service names
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    pub services: u32,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub executables: Executables,
}

#[derive(Args)]
pub struct Executables {
    /// Stock Lua 5.4
    #[arg(long, value_name = "PATH", default_value = "lua5.4")]
    pub lua: PathBuf,
    /// LuaJIT, which only `run` uses
    #[arg(long, value_name = "PATH", default_value = "luajit")]
    pub luajit: PathBuf,
    /// jitd-lua [default: beside this program]
    #[arg(long, value_name = "PATH")]
    pub jitd_lua: Option<PathBuf>,
}

#[derive(Args)]
pub struct LaunchArgs {
    pub stdout: PathBuf,
    pub stderr: PathBuf,
    pub program: PathBuf,
    #[arg(last = true)]
    pub args: Vec<OsString>,
}
