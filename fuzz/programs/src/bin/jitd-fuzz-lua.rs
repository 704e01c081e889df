use anyhow::{Context, Result};
use clap::Parser;
use jitd_fuzz_programs::{CampaignArguments, Lua};
use std::path::PathBuf;
use std::process::ExitCode;

/// Runs random Lua programs with and without the JIT, and shrinks those that differ.
#[derive(Parser)]
struct Arguments {
    /// The executable under test [default: the jitd-lua beside this program]
    #[arg(long, value_name = "PATH")]
    lua: Option<PathBuf>,
    /// The executable that gives the right output under JITD=off [default: the one under test]
    #[arg(long, value_name = "PATH")]
    reference: Option<PathBuf>,
    #[command(flatten)]
    campaign: CampaignArguments,
}

/// Programs run in another folder, so a relative path would not do.
fn locate(path: PathBuf) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}

fn main() -> Result<ExitCode> {
    let Arguments { lua, reference, campaign } = Arguments::parse();
    campaign.run(&Lua, 1, || {
        let beside = std::env::current_exe()?.with_file_name("jitd-lua");
        let lua = locate(lua.unwrap_or(beside))?;
        let reference = reference.map_or_else(|| Ok(lua.clone()), locate)?;
        Ok((lua, reference))
    })
}
