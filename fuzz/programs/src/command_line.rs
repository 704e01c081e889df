//! The arguments that the generators of all languages take.

use crate::{Campaign, Case, Language, Size, Subjects, WRONG_PROFILE};
use anyhow::Result;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
pub struct CampaignArguments {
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
    /// JITD options to add to the random ones
    #[arg(long, value_delimiter = ',')]
    options: Vec<String>,
    /// Start each program from its own saved profiles, made wrong at random
    #[arg(long)]
    wrong_profiles: bool,
    /// The CPU time after which a run has hung
    #[arg(long, value_name = "SECONDS", default_value = "5")]
    timeout: NonZero<u64>,
    /// The most time to spend on shrinking one failure
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    shrink_time: u64,
    /// Stop after so many failures
    #[arg(long, value_name = "COUNT", default_value = "5")]
    max_failures: NonZero<usize>,
    /// Where to write failures [default: LANGUAGE-failures beside this program]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Print the seed's program, and run nothing
    #[arg(long, requires = "seed")]
    print: bool,
}

impl CampaignArguments {
    /// `executables` finds the one under test and the reference, which `--print` does not need.
    pub fn run(
        self,
        language: &'static dyn Language,
        batch: u64,
        executables: impl FnOnce() -> Result<(PathBuf, PathBuf)>,
    ) -> Result<ExitCode> {
        let seed = self.seed.unwrap_or_else(|| fastrand::u64(..1 << 48));
        if self.print {
            print!("{}", Case::from_seed(language, seed, self.size).source());
            return Ok(ExitCode::SUCCESS);
        }
        let (tested, reference) = executables()?;
        let cpu_time = Duration::from_secs(self.timeout.get());
        let failures =
            std::env::current_exe()?.with_file_name(format!("{}-failures", language.name()));
        let campaign = Campaign {
            subjects: Subjects { language, tested, reference, cpu_time },
            seed,
            count: self.count,
            batch,
            size: self.size,
            jobs: self.jobs.map_or_else(std::thread::available_parallelism, Ok)?.get(),
            extra_options: self
                .options
                .into_iter()
                .chain(self.wrong_profiles.then(|| WRONG_PROFILE.into()))
                .collect(),
            max_failures: self.max_failures.get(),
            shrink_time: Duration::from_secs(self.shrink_time),
            output: self.output.unwrap_or(failures),
        };
        println!("--seed {seed} --count {}", campaign.count);
        let summary = campaign.run()?;
        println!("{summary}");
        Ok(if summary.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
