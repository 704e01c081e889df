use anyhow::{Context, Result};
use clap::Parser;
use jitd_fuzz_lua::{Campaign, Case, Size, Subjects};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Runs random Lua programs with and without the JIT, and shrinks those that differ.
#[derive(Parser)]
struct Arguments {
    /// How many programs to run
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The seed of the first program; the others follow it [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// How large the programs are
    #[arg(long, value_enum, default_value_t = Size::Mixed)]
    size: Size,
    /// How many programs run at once [default: the number of CPUs]
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// The executable under test [default: the jitd-lua beside this program]
    #[arg(long, value_name = "PATH")]
    lua: Option<PathBuf>,
    /// The executable that gives the right output under JITD=off [default: the one under test]
    #[arg(long, value_name = "PATH")]
    reference: Option<PathBuf>,
    /// JITD options to add to the random ones
    #[arg(long, value_delimiter = ',')]
    options: Vec<String>,
    /// The CPU time after which a run has hung
    #[arg(long, value_name = "SECONDS", default_value = "5")]
    timeout: NonZero<u64>,
    /// The most time to spend on shrinking one failure
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    shrink_time: u64,
    /// Stop after so many failures
    #[arg(long, value_name = "COUNT", default_value = "5")]
    max_failures: NonZero<usize>,
    /// Where to write failures [default: lua-failures beside this program]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Print the seed's program, and run nothing
    #[arg(long, requires = "seed")]
    print: bool,
}

/// Programs run in another folder, so a relative path would not do.
fn locate(path: PathBuf) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u64(..1 << 48));
    if arguments.print {
        print!("{}", Case::from_seed(seed, arguments.size).source());
        return Ok(ExitCode::SUCCESS);
    }
    let own_path = std::env::current_exe()?;
    let lua = locate(arguments.lua.unwrap_or_else(|| own_path.with_file_name("jitd-lua")))?;
    let reference = arguments.reference.map_or_else(|| Ok(lua.clone()), locate)?;
    let cpu_time = Duration::from_secs(arguments.timeout.get());
    let campaign = Campaign {
        subjects: Subjects { lua, reference, cpu_time },
        seed,
        count: arguments.count,
        size: arguments.size,
        jobs: arguments.jobs.map_or_else(std::thread::available_parallelism, Ok)?.get(),
        extra_options: arguments.options,
        max_failures: arguments.max_failures.get(),
        shrink_time: Duration::from_secs(arguments.shrink_time),
        output: arguments.output.unwrap_or_else(|| own_path.with_file_name("lua-failures")),
    };
    println!("--seed {seed} --count {}", campaign.count);
    let summary = campaign.run()?;
    println!("{summary}");
    Ok(if summary.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
