//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum, value_parser};

use crate::vm::VmKind;

// Where the repository has these suites.
pub const APPS: &str = "bench/apps";
pub const LUA_APPS: &str = "bench/lua_apps";
pub const IDIOMS: &str = "bench/idioms";
pub const LUA_IDIOMS: &str = "bench/lua_idioms";

/// Compares jitd's speed and memory with those of other Lua and Python VMs
#[derive(Parser)]
#[command(name = "jitd-bench", version)]
pub enum Cli {
    /// Run a suite on each VM, check the results and compare with stock Lua
    Run(RunArgs),
    /// Run real Lua programs on each VM, check their output and compare with stock Lua
    LuaApps(LuaAppsArgs),
    /// Compare the CPU time of everyday Lua constructs, each alone and warm, on each VM
    LuaIdioms(LuaIdiomsArgs),
    /// Run a suite on each Python VM, check the results and compare with stock CPython
    Python(PythonArgs),
    /// Run real Python libraries on each VM, check their digests and compare with stock CPython
    Apps(AppsArgs),
    /// Compare the CPU time per request of a warm FastAPI and SQLAlchemy service on each Python VM
    Requests(RequestsArgs),
    /// Compare what Django costs under gunicorn, whose workers are recycled, on each Python VM
    Workers(WorkersArgs),
    /// Compare the CPU time of everyday Python constructs, each alone and warm, on each VM
    Idioms(IdiomsArgs),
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
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    pub rounds: Rounds,
}

#[derive(Args)]
pub struct Filter {
    /// Run only the benchmarks whose name contains one of these words, in any case
    #[arg(short = 'f', long = "filter", value_delimiter = ',', value_name = "WORD,...")]
    pub words: Vec<String>,
}

#[derive(Args)]
pub struct Rounds {
    /// Runs of each benchmark on each VM
    #[arg(short = 'n', long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Run on one core, which the JIT's threads then share with the program
    #[arg(long)]
    pub pin: bool,
    /// Start the VMs of a round together and let them run in turns of 40 ms, for a machine whose speed varies
    #[arg(long)]
    pub turns: bool,
    /// Print the report as JSON, with every sample
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub suite: SuiteArgs,
    #[command(flatten)]
    pub luas: Luas,
}

#[derive(Args)]
pub struct LuaAppsArgs {
    /// A folder with checkouts of tl, Fennel and LibDeflate
    pub sources: PathBuf,
    /// The folder of the apps
    #[arg(default_value = LUA_APPS)]
    pub folder: PathBuf,
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    pub rounds: Rounds,
    #[command(flatten)]
    pub luas: Luas,
}

#[derive(Args)]
pub struct LuaIdiomsArgs {
    /// The folder of the idioms
    #[arg(default_value = LUA_IDIOMS)]
    pub folder: PathBuf,
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    pub rounds: Rounds,
    #[command(flatten)]
    pub luas: Luas,
}

#[derive(Args)]
pub struct Luas {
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
    #[command(flatten)]
    pub pythons: Pythons,
}

#[derive(Args)]
pub struct AppsArgs {
    /// The folder of the apps
    #[arg(default_value = APPS)]
    pub folder: PathBuf,
    /// Multiplies each app's work, but not its start-up
    #[arg(long, default_value_t = 1.0, value_parser = positive_number)]
    pub scale: f64,
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    pub rounds: Rounds,
    #[command(flatten)]
    pub pythons: Pythons,
}

#[derive(Args)]
pub struct RequestsArgs {
    /// The folder of the apps
    #[arg(default_value = APPS)]
    pub folder: PathBuf,
    /// Requests that each process serves before it is timed
    #[arg(long, value_name = "COUNT", default_value_t = 20_000)]
    pub warm_up: u32,
    /// Requests that are timed
    #[arg(long, value_name = "COUNT", default_value_t = 5000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub timed: u32,
    #[command(flatten)]
    pub rounds: Rounds,
    #[command(flatten)]
    pub pythons: Pythons,
}

#[derive(Args)]
pub struct WorkersArgs {
    /// The folder of the apps
    #[arg(default_value = APPS)]
    pub folder: PathBuf,
    /// Requests in each run
    #[arg(long, value_name = "COUNT", default_value_t = 6000)]
    pub requests: u32,
    /// Requests after which gunicorn replaces its worker; with 0 it never does
    #[arg(long, value_name = "COUNT", default_value_t = 1000)]
    pub max_requests: u32,
    #[command(flatten)]
    pub rounds: Rounds,
    #[command(flatten)]
    pub pythons: Pythons,
}

#[derive(Args)]
pub struct IdiomsArgs {
    /// The folder of the idioms
    #[arg(default_value = IDIOMS)]
    pub folder: PathBuf,
    /// The CPU time for which each run repeats its idiom
    #[arg(long, default_value_t = 0.7, value_parser = positive_number)]
    pub seconds: f64,
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    pub rounds: Rounds,
    #[command(flatten)]
    pub pythons: Pythons,
}

#[derive(Args)]
pub struct Pythons {
    /// The ways to run --python; stock is the baseline, so it always runs
    #[arg(long, value_delimiter = ',', value_name = "VM,...", default_value = "stock,jitd")]
    #[arg(value_parser = PossibleValuesParser::new(["stock", "jitd-off", "jitd", "jitd-warm"])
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
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=16_000))]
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
    /// LuaJIT, which only `run`, `lua-apps` and `lua-idioms` use
    #[arg(long, value_name = "PATH", default_value = "luajit")]
    pub luajit: PathBuf,
    /// jitd-lua [default: beside this program]
    #[arg(long, value_name = "PATH")]
    pub jitd_lua: Option<PathBuf>,
}

#[derive(Args)]
pub struct LaunchArgs {
    #[arg(long)]
    pub turns: bool,
    pub stdout: PathBuf,
    pub stderr: PathBuf,
    pub program: PathBuf,
    #[arg(last = true)]
    pub args: Vec<OsString>,
}

fn positive_number(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|it: &f64| it.is_finite() && *it > 0.0);
    number.ok_or("give a number above 0, such as 0.5")
}
