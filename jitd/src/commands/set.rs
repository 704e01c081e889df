//! `jitd set`: turns options on in a running process.

use crate::client::Client;
use crate::output;
use anyhow::Result;
use jitd_proto::message::{Set, Switches};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    pid: u32,
    /// Separated by commas: `off` (interpret from now on), `perf-map`, `log` (to the process's stderr)
    #[arg(required = true, value_delimiter = ',', value_parser = switch)]
    options: Vec<Switches>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

fn switch(text: &str) -> Result<Switches, String> {
    let found = Switches::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    found.map(|&(_, switch)| switch).ok_or_else(|| {
        "a running process takes off, perf-map and log, with no value or path".into()
    })
}

pub fn main(Arguments { pid, options, json, client }: Arguments) -> Result<ExitCode> {
    let switches = Switches(options.iter().fold(0, |all, switch| all | switch.0));
    client.set(Set { pid, switches })?;
    let names: Vec<&str> = switches.names().collect();
    output::print(&match json {
        true => output::json(&serde_json::json!({ "pid": pid, "switches": names }))?,
        false => format!("Process {pid} now has {}.\n", names.join(", ")),
    })
}
